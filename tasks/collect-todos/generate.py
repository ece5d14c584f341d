"""Writes one case of collect-todos into the current folder. The argument is the seed."""

import random
import sys
from pathlib import Path

FILES = ["app.py", "cache.py", "db/models.py", "db/pool.py", "web/routes.py", "web/auth/tokens.py"]
NOTES = ["handle a timeout", "split this up", "drop the old flag", "check the bounds", "log the cause"]
CODE = ["total += step", "items.sort()", "", "count = len(items)", 'label = "TODO: none"', "TODO_LIMIT = 5"]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    root = "lib" if kind == "error" else "src"
    names = rng.sample(FILES, rng.randint(2, 4)) + (["old copy.py"] if kind == "edge" else [])
    found = []
    for name in sorted(names):
        lines = rng.choices(CODE, k=rng.randint(14, 19))
        for number in (rng.randint(2, 9), rng.randint(10, 14)):
            marker, note = rng.choice(["TODO", "FIXME"]), rng.choice(NOTES)
            if kind == "edge" and number >= 10:
                note += " (was # TODO: later)"
            lines[number - 1] = rng.choice(["", "step = 1  "]) + f"# {marker}: {note}"
            found.append(f"{root}/{name}:{number}: {marker} {note}\n")
        path = Path("input", root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", newline="\r\n" if kind == "edge" else "\n")
    Path("input", root, "NOTES.md").write_text(f"# TODO: {rng.choice(NOTES)}\n")

    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: no src folder\nabsent: [todos.txt]\n")
        return
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    Path("expected/todos.txt").write_text("".join(found))


main(int(sys.argv[1]))
