"""Writes one case of tidy-names into the current folder. The argument is the seed."""

import json
import random
import re
import sys
from pathlib import Path

WORDS = ["Beach", "Sunset", "Market", "Old", "Bridge", "Garden", "Snow", "Harbour", "Picnic", "Tower"]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def tidy(name: str) -> str:
    return re.sub(r"[ _]+", "-", name.lower())


def new_names(names: list[str]) -> dict[str, str]:
    renamed = {name: name for name in names if tidy(name) == name}
    for name in sorted(set(names) - set(renamed)):
        stem, extension = tidy(name).rsplit(".", 1)
        wanted, number = tidy(name), 1
        while wanted in renamed.values():
            number += 1
            wanted = f"{stem}-{number}.{extension}"
        renamed[name] = wanted
    return renamed


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    first, second, *others = rng.sample(WORDS, rng.randint(5, 8))
    names = [f"{first} {second}.jpg", f"{first}_{second}.JPG"]
    for word in others:
        gap, extension = rng.choice([" ", "_", "  ", " _ "]), rng.choice(["jpg", "JPG", "PNG"])
        names.append(f"{word}{gap}{rng.randint(1, 99)}.{extension}")
    if kind == "edge":
        names += [f"{first}-{second}.jpg".lower(), f"-{first} Copy.png", f"{second} V1.2.Edited.JPG"]

    folder = Path("input/pictures" if kind == "error" else "input/photos")
    folder.mkdir(parents=True)
    contents = {name: f"picture {rng.getrandbits(64):016x}\n" for name in names}
    for name, text in contents.items():
        (folder / name).write_text(text)
    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: no photos folder\nabsent: [photos]\n")
        return

    renamed = new_names(names)
    Path("expected/photos").mkdir(parents=True)
    for old, new in renamed.items():
        Path("expected/photos", new).write_text(contents[old])
    absent = [f"photos/{old}" for old, new in renamed.items() if old != new]
    Path("case.yaml").write_text(f"kind: {kind}\nabsent: {json.dumps(absent)}\n")


main(int(sys.argv[1]))
