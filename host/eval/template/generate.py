"""Writes one case into the current folder. The argument is the seed: the same seed must give the same case."""

import random
import sys
from pathlib import Path

seed = int(sys.argv[1])
rng = random.Random(seed)

# Each kind (happy, edge, error) counts equally towards a skill's quality.
kind = "edge" if seed % 3 == 0 else "happy"
lowest, separator = (-999, "\n\n") if kind == "edge" else (1, "\n")
numbers = [rng.randint(lowest, 999) for _ in range(rng.randint(5, 20))]

Path("input").mkdir()
Path("input/numbers.txt").write_text(separator.join(map(str, numbers)) + "\n")
Path("expected").mkdir()
Path("expected/sum.txt").write_text(f"{sum(numbers)}\n")
Path("case.yaml").write_text(f"kind: {kind}\n")
