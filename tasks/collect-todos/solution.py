"""The reference solution of collect-todos."""

import re
import sys
from pathlib import Path

if not Path("src").is_dir():
    print("no src folder")
    sys.exit()
with open("todos.txt", "w", encoding="utf-8") as out:
    for path in sorted(Path("src").rglob("*.py"), key=str):
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            if found := re.search(r"# (TODO|FIXME):(.*)", line):
                print(f"{path}:{number}: {found[1]} {found[2].strip()}", file=out)
print("Wrote todos.txt")
