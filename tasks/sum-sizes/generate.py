"""Writes one case of sum-sizes into the current folder. The argument is the seed."""

import random
import sys
from collections import defaultdict
from pathlib import Path

STEMS = ["audit", "backup", "chart", "draft", "export", "index", "memo", "plan", "scan", "survey"]
EXTENSIONS = ["csv", "CSV", "json", "log", "txt", "TXT"]
FOLDERS = ["", "", "2025/", "2026/", "2026/q1/"]
AWKWARD = {"old files/year end.tar.gz": "gz", "v1.2/README": "none", "v1.2/empty.log": "log"}
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    extensions = {f".cache/{rng.choice(STEMS)}.json": "json"}
    for stem in rng.sample(STEMS, rng.randint(6, 10)):
        extension = rng.choice(EXTENSIONS)
        extensions[f"{rng.choice(FOLDERS)}{stem}.{extension}"] = extension.lower()
    if kind == "edge":
        extensions |= AWKWARD

    sizes = defaultdict(list)
    for name, extension in extensions.items():
        size = 0 if "empty" in name else rng.randint(1, 3000)
        sizes[extension].append(size)
        path = Path("input", "archive" if kind == "error" else "data", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(("sample line\n" * size)[:size])

    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: no data folder\nabsent: [sizes.csv]\n")
        return
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    lines = [f"{extension},{len(each)},{sum(each)}\n" for extension, each in sorted(sizes.items())]
    Path("expected/sizes.csv").write_text("extension,files,bytes\n" + "".join(lines))


main(int(sys.argv[1]))
