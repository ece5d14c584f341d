"""Usage: compare.py ACTUAL EXPECTED. Compares two directories by content, and exits with their differences."""

import re
import shutil
import sqlite3
import sys
import tempfile
from collections import Counter
from pathlib import Path


def read_database(path: Path) -> object:
    # Opening a database checkpoints its log, so a copy is opened.
    with tempfile.TemporaryDirectory() as directory:
        for file in path.parent.glob(path.name + "*"):
            shutil.copy(file, directory)
        return list(sqlite3.connect(Path(directory, path.name)).iterdump())


def read_workbook(path: Path) -> object:
    import openpyxl

    return [(sheet.title, list(sheet.values)) for sheet in openpyxl.load_workbook(path)]


def read_pdf(path: Path) -> object:
    import pypdf

    reader = pypdf.PdfReader(path)
    return [page.extract_text() for page in reader.pages], [item.title for item in reader.outline]


def read_chart(path: Path) -> object:
    """Returns each series colour's share of the coloured area, which does not depend on the layout."""
    from PIL import Image

    pixels = Counter(pixel for pixel in Image.open(path).convert("RGB").getdata() if len(set(pixel)) > 1)
    return {colour: round(count / pixels.total(), 1) for colour, count in pixels.most_common(3)}


def read_changelog(path: Path) -> object:
    """Masks the newest date, which is the day of the run."""
    return re.sub(r"\d{4}-\d\d-\d\d", "DATE", path.read_text(), count=1)


READERS = {
    ".db": read_database,
    ".xlsx": read_workbook,
    ".pdf": read_pdf,
    ".png": read_chart,
    "CHANGELOG.md": read_changelog,
}


def read_directory(root: Path) -> dict[str, object]:
    files = (
        path for path in root.rglob("*") if path.is_file() and not {".git", "__pycache__"} & set(path.parts)
    )
    return {
        str(path.relative_to(root)): (READERS.get(path.name) or READERS.get(path.suffix, Path.read_bytes))(
            path
        )
        for path in files
        if path.suffix not in (".db-wal", ".db-shm")
    }


actual, expected = (read_directory(Path(argument)) for argument in sys.argv[1:])
differences = [
    f"{name}: expected {expected.get(name)!r:.300}, found {actual.get(name)!r:.300}"
    for name in sorted(actual.keys() | expected.keys())
    if actual.get(name) != expected.get(name)
]
sys.exit("\n".join(differences) or 0)
