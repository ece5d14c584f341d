"""Checks what code can about a piece of writing: that it exists, and its facts, length and format.

Each case's expected/checks.json says what to check. The rubric in task.yaml is for the model judge.
"""

import json
import re
import sys
from pathlib import Path

SHAPES = {"list": r"(?m)^\s*(?:[-*+•]|\d+[.)])\s", "table": r"(?m)^.*\|.*\n[\s|:]*-{2,}"}


def plain(text: str) -> str:
    """Lower case, without Markdown's emphasis or the commas in numbers."""
    return " ".join(re.sub(r"[*`]|(?<=\d),(?=\d{3})", "", text).casefold().split())


def states(text: str, fact: str) -> bool:
    return re.search(rf"(?<![0-9a-z]){re.escape(plain(fact))}(?!\d)", plain(text)) is not None


def written() -> list[str]:
    """The text of each file that is new or changed."""
    texts = []
    for path in sorted(Path("/workspace").rglob("*")):
        before = Path("/input", path.relative_to("/workspace"))
        if path.is_file() and not (before.is_file() and before.read_bytes() == path.read_bytes()):
            texts.append(path.read_text("utf-8-sig", errors="replace"))
    return texts


def has_format(text: str, name: str) -> bool:
    if name != "json":
        return re.search(SHAPES[name], text) is not None
    fenced = re.search(r"(?s)```(?:json)?\n(.*?)```", text)
    try:
        json.loads(fenced[1] if fenced else text)
    except ValueError:
        return False
    return True


def fault(answer: str) -> str | None:
    listed = Path("/expected/checks.json")
    checks = json.loads(listed.read_text("utf-8-sig")) if listed.exists() else {}
    if name := checks.get("result_file"):
        if not Path("/workspace", name).is_file():
            return f"{name} was not written"
        parts = [Path("/workspace", name).read_text("utf-8-sig", errors="replace")]
    else:
        parts = [answer, *written()]
    whole = "\n".join(parts)
    if not whole.strip():
        return "the result is empty"
    if missing := [fact for fact in checks.get("facts", []) if not states(whole, str(fact))]:
        return f"it leaves out {', '.join(map(repr, missing))}"
    words = max(sum(any(map(str.isalnum, word)) for word in part.split()) for part in parts)
    if (most := checks.get("max_words")) and words > most:
        return f"it has {words} words, and the limit is {most}"
    if (shape := checks.get("format")) and not any(has_format(part, shape) for part in parts):
        return f"it is not in the format asked for: {shape}"
    return None


found = fault(json.load(sys.stdin)["answer"])
print(json.dumps({"passed": found is None, "reason": found or "its facts, length and format hold"}))
