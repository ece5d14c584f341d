"""The reference solution of sum-sizes."""

import os
import sys
from collections import defaultdict

if not os.path.isdir("data"):
    print("no data folder")
    sys.exit()
sizes = defaultdict(list)
for folder, _, names in os.walk("data"):
    for name in names:
        extension = name.rsplit(".", 1)[1].lower() if "." in name else "none"
        sizes[extension].append(os.path.getsize(os.path.join(folder, name)))
with open("sizes.csv", "w") as out:
    print("extension,files,bytes", file=out)
    for extension, each in sorted(sizes.items()):
        print(f"{extension},{len(each)},{sum(each)}", file=out)
print("Wrote sizes.csv")
