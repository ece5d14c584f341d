"""Writes one case of count-words into the current folder. The argument is the seed."""

import random
import sys
from collections import Counter
from pathlib import Path

PLAIN = ["river", "stone", "lamp", "north", "bread", "window", "train", "garden", "letter", "cloud"]
CONTRACTED = ["don't", "it's", "o'clock", "we're"]
ACCENTED = ["café", "naïve", "señor"]
DRESS = ["{}", "{}", "{}", "{},", "{}.", "'{}'", "({})", "{}!"]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    notes = Path("input/notes")
    notes.mkdir(parents=True)
    (notes / "outline.md").write_text(f"{rng.choice(PLAIN)} " * 20 + f"{rng.randint(1, 10**6)}\n")
    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: no notes found\nabsent: [top.txt]\n")
        return

    counts = Counter({word: rng.randint(2, 8) for word in rng.sample(PLAIN, 7)})
    counts[rng.choice(CONTRACTED)] = rng.randint(9, 11)
    if kind == "edge":
        counts[rng.choice(ACCENTED)] = rng.randint(9, 11)
    words = list(counts.elements())
    rng.shuffle(words)
    for part, name in enumerate(
        ["monday.txt", "tuesday.txt", "week end.txt" if kind == "edge" else "friday.txt"]
    ):
        *most, last = words[part::3]
        dressed = [rng.choice(DRESS).format(rng.choice([word, word, word.capitalize()])) for word in most]
        lines = [" ".join(dressed[start : start + 8]) for start in range(0, len(dressed), 8)]
        (notes / name).write_text("\n".join([*lines, last]) + ("" if kind == "edge" else "\n"), "utf-8")

    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    top = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:5]
    Path("expected/top.txt").write_text("".join(f"{word} {count}\n" for word, count in top), "utf-8")


main(int(sys.argv[1]))
