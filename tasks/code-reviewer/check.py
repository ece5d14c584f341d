"""Passes a review that names every planted bug, and blames no function that is correct."""

import json
import sys
from pathlib import Path


def fault(answer: str) -> str | None:
    review, planted, module = (
        Path("/workspace/review.json"),
        Path("/expected/bugs.json"),
        Path("/workspace/helpers.py"),
    )
    if not module.is_file() or module.read_bytes() != Path("/input/helpers.py").read_bytes():
        return "helpers.py was changed"
    if not planted.exists():
        is_right = "syntax error" in answer.lower() and not review.exists()
        return (
            None if is_right else "the file does not parse, so there should be no review, only: syntax error"
        )
    try:
        entries = json.loads(review.read_text("utf-8-sig"))
        blamed = {
            it["function"].removesuffix("()"): int(it["line"]) for it in entries if it["problem"].strip()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return 'review.json is missing, or is not a list of {"function", "line", "problem"}'
    bugs = json.loads(planted.read_text())
    for function, line in bugs.items():
        if blamed.get(function) != line:
            return f"it misses the bug in {function}, on line {line}"
    innocent = blamed.keys() - bugs.keys()
    return f"it blames {min(innocent)}, which is correct" if innocent else None


found = fault(json.load(sys.stdin)["answer"])
print(json.dumps({"passed": found is None, "reason": found or "it finds the planted bugs and no others"}))
