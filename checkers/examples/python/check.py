"""Passes if sum.txt holds the total of numbers.txt. It needs no build: the sandbox's own Python runs it."""

import json
import sys
from pathlib import Path


def check(attempt: dict[str, str]) -> tuple[bool, str]:
    """`attempt` holds the `prompt`, the agent's `answer` and the name of the `case`."""
    total = sum(int(word) for word in Path("/input/numbers.txt").read_text().split())
    output = Path("/workspace/sum.txt")
    # What the agent got wrong is a failure. An exception would mean that the checker could not judge.
    if output.is_symlink() or not output.is_file():
        return False, "sum.txt is missing"
    if output.read_text(errors="replace").strip() != str(total):
        return False, f"sum.txt does not hold {total}"
    return True, "the total is right"


passed, reason = check(json.load(sys.stdin))
print(json.dumps({"passed": passed, "reason": reason}))
