"""The reference solution of count-words."""

import re
import sys
from collections import Counter
from pathlib import Path

notes = list(Path("notes").glob("*.txt"))
if not notes:
    print("no notes found")
    sys.exit()
counts: Counter[str] = Counter()
for path in notes:
    counts.update(re.findall(r"[^\W\d_]+(?:'[^\W\d_]+)*", path.read_text("utf-8").lower()))
top = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:5]
Path("top.txt").write_text("".join(f"{word} {count}\n" for word, count in top), "utf-8")
print("Wrote top.txt")
