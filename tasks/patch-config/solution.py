"""The reference solution of patch-config."""

import sys
from pathlib import Path

changes = dict(line.split("=", 1) for line in Path("changes.txt").read_text().splitlines() if line)
lines, section = [], ""
for line in Path("app.ini").read_text().splitlines():
    key = line.partition("=")[0].strip()
    if line.startswith("["):
        section = line.strip("[] ")
    elif f"{section}.{key}" in changes:
        line = f"{key} = {changes.pop(f'{section}.{key}')}"
    lines.append(line + "\n")
if changes:
    print("unknown setting")
    sys.exit()
Path("app.ini").write_text("".join(lines))
print("Changed app.ini")
