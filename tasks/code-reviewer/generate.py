"""Writes one case of code-reviewer into the current folder. The argument is the seed."""

import json
import random
import sys
from pathlib import Path

# Each function's name, signature, docstring, example and correct body, and the edit that plants its bug.
FUNCTIONS = [
    ("total_up_to", "n", "The sum of 1 to n, inclusive.", "(4) == 10",
     "return sum(range(1, n + 1))", ("n + 1", "n")),
    ("mean", "values", "The arithmetic mean of a list that is not empty.", "([1, 2]) == 1.5",
     "return sum(values) / len(values)", (" / ", " // ")),
    ("is_adult", "age", "Whether the age is 18 or more.", "(18) is True",
     "return age >= 18", (">=", ">")),
    ("largest", "values, count", "The count largest values, largest first.", "([1, 3, 2], 2) == [3, 2]",
     "return sorted(values, reverse=True)[:count]", (", reverse=True", "")),
    ("clamp", "value, low, high", "The value, moved into the range from low to high.", "(5, 1, 9) == 5",
     "return max(low, min(value, high))", ("max(low, min(", "min(low, max(")),
    ("pages", "items, size", "How many pages of this size the items fill.", "(11, 5) == 3",
     "return -(-items // size)", ("-(-items // size)", "items // size")),
    ("with_tag", "tag, tags=None", "The tags, or else a new list, with the tag added.", "('a', []) == ['a']",
     "tags = [] if tags is None else tags\n    tags.append(tag)\n    return tags", ("tags=None", "tags=[]")),
    ("has_role", "role, roles=[]", "Whether the role is among the roles.", "('a', ['b', 'a']) is True",
     "return any(own == role for own in roles)", ("any(", "all(")),
    ("is_done", "status", "Whether the status is the text 'done'.", "('open') is False",
     "return status == 'done'", ("status == ", "status is ")),
    ("or_default", "value, default", "The value, unless it is None.", "(0, 7) == 0",
     "return default if value is None else value", ("value is None", "not value")),
]  # fmt: skip
KINDS = ["happy", "happy", "edge", "happy", "happy", "error"]


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    chosen = rng.sample(FUNCTIONS, rng.randint(5, 7))
    planted = rng.sample([function[0] for function in chosen], rng.randint(1, 3) if kind == "happy" else 0)
    module, bugs = "", {}
    for name, parameters, purpose, example, body, (right, wrong) in chosen:
        docstring = f'"""{purpose}\n\n    Example: {name}{example}\n    """'
        source = f"def {name}({parameters}):\n    {docstring}\n    {body}\n"
        if name in planted:
            before, after = source.rsplit(right, 1)
            bugs[name], source = (module + before).count("\n") + 1, before + wrong + after
        module += source + "\n\n"

    Path("input").mkdir()
    Path("expected").mkdir()
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("input/helpers.py").write_text(module.replace("):\n", ")\n", 1) if kind == "error" else module)
    if kind != "error":
        Path("expected/bugs.json").write_text(json.dumps(bugs) + "\n")


main(int(sys.argv[1]))
