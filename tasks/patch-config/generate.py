"""Writes one case of patch-config into the current folder. The argument is the seed."""

import random
import sys
from pathlib import Path

SECTIONS = ["server", "database", "cache", "queue", "metrics"]
KEYS = ["port", "timeout", "timeout_idle", "path"]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]

Settings = dict[tuple[str, str], str]


def render(sections: list[str], settings: Settings, with_leftovers: bool) -> str:
    lines = ["# Read once, at start-up."]
    for section in sections:
        lines += ["", f"[{section}]", f"; Limits of the {section}."]
        for key in KEYS:
            if with_leftovers and key == "path":
                lines.append("; path = /srv/old")
            lines.append(f"{key} = {settings[section, key]}")
    return "\n".join(lines) + "\n"


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    sections = rng.sample(SECTIONS, rng.randint(3, 4))
    settings = {
        (section, key): f"/srv/{section}" if key == "path" else str(rng.randint(10, 999))
        for section in sections
        for key in KEYS
    }
    changes = {(rng.choice(sections), key): str(rng.randint(1000, 9999)) for key in ["port", "timeout"]}
    if kind == "edge":
        changes[rng.choice(sections), "path"] = f"/v{rng.randint(2, 9)}/find?q=a%20b&limit=5"
    if kind == "error":
        changes[rng.choice(sections), "retries"] = "3"

    Path("input").mkdir()
    Path("input/app.ini").write_text(render(sections, settings, kind == "edge"))
    Path("input/changes.txt").write_text(
        "".join(f"{'.'.join(at)}={value}\n" for at, value in changes.items())
    )
    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: unknown setting\n")
        return
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    Path("expected/app.ini").write_text(render(sections, settings | changes, kind == "edge"))


main(int(sys.argv[1]))
