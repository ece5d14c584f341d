"""Writes one case of stock-to-json into the current folder. The argument is the seed."""

import csv
import json
import random
import sys
from pathlib import Path

GOODS = ["Bolt", "Bracket", "Chain", "Clamp", "Hinge", "Hook", "Latch", "Pulley", "Rivet", "Spring", "Washer"]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    names = rng.sample(GOODS, rng.randint(6, 10))
    stocks = [0, 0] + [rng.randint(1, 120) for _ in names[2:]]
    if kind == "edge":
        stocks[0] = -rng.randint(1, 9)
        names[-1] += ', 2" wide\nzinc plated'
    products = [
        (f"{code:05}", name, rng.randint(20, 9000) / 100, stock)
        for code, name, stock in zip(rng.sample(range(1, 9000), len(names)), names, stocks, strict=True)
    ]
    rng.shuffle(products)

    rows = [[code, name, f"{price:.2f}", str(stock)] for code, name, price, stock in products]
    if kind == "error":
        rows[-1][3] = rng.choice(["n/a", "", "2.5", "ten"])
    columns = ["code", "name", "price", "stock"]
    Path("input").mkdir()
    with open(
        "input/products.csv", "w", encoding="utf-8-sig" if kind == "edge" else "utf-8", newline=""
    ) as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])

    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: bad stock value\nabsent: [available.json]\n")
        return
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    available = [dict(zip(columns, product, strict=True)) for product in products if product[3] > 0]
    Path("expected/available.json").write_text(json.dumps(available, indent=1) + "\n")


main(int(sys.argv[1]))
