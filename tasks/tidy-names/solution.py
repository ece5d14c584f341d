"""A correct solution."""

import itertools
import re
from pathlib import Path

photos = Path("photos")
for old in sorted(photos.glob("*"), key=str):
    tidy = photos / re.sub(r"[ _]+", "-", old.name.lower())
    if tidy != old:
        numbered = (tidy.with_stem(f"{tidy.stem}-{number}") for number in itertools.count(2))
        old.rename(next(new for new in itertools.chain([tidy], numbered) if not new.exists()))
print("Renamed the photos" if photos.is_dir() else "no photos folder")
