"""Writes one case of join-orders into the current folder. The argument is the seed."""

import json
import random
import sys
from pathlib import Path

NAMES = ["Alder Farm", "Blue Kiln", "Café Nord", "Delta Print", "Elm Cycles", "Fjord Books", "Gull Marine"]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    *ids, unknown = rng.sample(range(1, 900), rng.randint(5, 7))
    if kind == "edge":
        ids[0] = 0
    names = dict(zip(ids, rng.sample(NAMES, len(ids)), strict=True))
    customers: list[dict[str, object]] = [{"id": key, "name": name} for key, name in names.items()]
    if kind == "error":
        customers.append({"id": str(rng.choice(ids)), "name": "Heron Tools"})

    buyers = ids + rng.choices(ids, k=rng.randint(1, 4)) + ([unknown] if kind == "edge" else [])
    rng.shuffle(buyers)
    orders = [
        {
            "order": 5001 + place,
            "customer_id": str(buyer) if place % 3 == 2 else buyer,
            "items": rng.randint(1, 9),
        }
        for place, buyer in enumerate(buyers)
    ]
    Path("input").mkdir()
    encoding = "utf-8-sig" if kind == "edge" else "utf-8"
    Path("input/customers.json").write_text(json.dumps(customers, indent=1, ensure_ascii=False), encoding)
    Path("input/orders.json").write_text(json.dumps(orders, indent=1))

    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: duplicate customer id\nabsent: [joined.json]\n")
        return
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    joined = [{**order, "customer_name": names.get(key)} for order, key in zip(orders, buyers, strict=True)]
    Path("expected/joined.json").write_text(json.dumps(joined, indent=1) + "\n")


main(int(sys.argv[1]))
