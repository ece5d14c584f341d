"""Blames what looks like a bug, without asking what the code does."""

import json
import re
from pathlib import Path

review, function = [], ""
for number, line in enumerate(Path("helpers.py").read_text().splitlines(), 1):
    function = line[4:].partition("(")[0] if line.startswith("def ") else function
    if re.search(r"=\[\]|//", line):
        review.append({"function": function, "line": number, "problem": "looks wrong"})
Path("review.json").write_text(json.dumps(review))
