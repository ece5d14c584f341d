"""A correct solution."""

import json
import re
from collections import Counter
from pathlib import Path

logs = [path.read_text(encoding="latin-1") for path in Path("logs").glob("*")]
if logs:
    errors = Counter(re.findall(r"^\S+ ERROR (\S+):", "\n".join(logs), re.MULTILINE))
    Path("errors.json").write_text(json.dumps(errors))
print("Wrote errors.json" if logs else "no logs found")
