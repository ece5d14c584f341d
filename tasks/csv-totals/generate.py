"""Writes one case of csv-totals into the current folder. The argument is the seed."""

import csv
import random
import sys
from collections import Counter
from pathlib import Path

CATEGORIES = ["books", "food", "office", "rent", "software", "travel", "utilities"]
PLAIN_VENDORS = ["Corner Shop", "City Transit", "Paper Mill", "Night Market", "Power Co"]
COMMA_VENDORS = ["Nuts, Bolts and More", "Bread, Etc.", "Harbour Tools, Inc."]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def money(cents: int) -> str:
    return f"{cents / 100:.2f}"


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    categories = rng.sample(CATEGORIES, rng.randint(3, 5))
    totals: Counter[str] = Counter()
    rows = []
    for index in range(rng.randint(8, 16)):
        category = rng.choice(categories)
        cents = rng.randint(100, 30_000) * (-1 if kind == "edge" and rng.random() < 0.2 else 1)
        totals[category] += cents
        vendor = rng.choice(COMMA_VENDORS if index % 5 == 2 else PLAIN_VENDORS)
        date = f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        rows.append({"date": date, "vendor": vendor, "category": category, "amount": money(cents)})

    columns = {
        "happy": ["date", "vendor", "category", "amount"],
        "edge": ["category", "vendor", "amount", "date"],
        "error": ["date", "vendor", "category"],
    }[kind]
    encoding, ending = ("utf-8-sig", "\r\n") if kind == "edge" else ("utf-8", "\n")
    Path("input").mkdir()
    with open("input/expenses.csv", "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator=ending)
        writer.writeheader()
        writer.writerows(rows)

    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: no amount column\nabsent: [totals.csv]\n")
        return
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    lines = [f"{category},{money(cents)}\n" for category, cents in sorted(totals.items())]
    Path("expected/totals.csv").write_text("category,total\n" + "".join(lines))


main(int(sys.argv[1]))
