"""Writes one case of dedupe-contacts into the current folder. The argument is the seed."""

import csv
import random
import sys
from pathlib import Path

DESKS = ["Accounts", "Billing", "Dispatch", "Help", "Legal", "Orders", "Press", "Sales", "Stores"]
CITIES = ["Accra", "Bergen", "Cusco", "Dunedin", "Graz", "Kobe", "Porto"]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def write(path: str, columns: list[str], rows: list[dict[str, str]], as_spreadsheet: bool) -> None:
    Path(path).parent.mkdir()
    encoding, ending = ("utf-8-sig", "\r\n") if as_spreadsheet else ("utf-8", "\n")
    with open(path, "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator=ending)
        writer.writeheader()
        writer.writerows(rows)


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    desks = rng.sample(DESKS, rng.randint(6, 9))
    unlisted, listed = desks[:2], desks[2:]
    order = desks + rng.choices(listed, k=rng.randint(3, 5))
    rng.shuffle(order)

    rows, firsts = [], []
    for place, desk in enumerate(order):
        address = "" if desk in unlisted else f"{desk.lower()}@example.org"
        is_first = desk not in order[:place]
        spelled = address if is_first else rng.choice([address.upper(), address.title(), f" {address} "])
        name = f"{desk}, floor {rng.randint(1, 9)}" if kind == "edge" else f"{desk} desk"
        rows.append({"name": name, "email": spelled, "city": rng.choice(CITIES)})
        if is_first:
            firsts.append(rows[-1])

    columns = {
        "happy": ["name", "email", "city"],
        "edge": ["email", "city", "name"],
        "error": ["name", "city"],
    }
    write("input/contacts.csv", columns[kind], rows, as_spreadsheet=kind == "edge")
    if kind == "error":
        Path("case.yaml").write_text("kind: error\nanswer: no email column\nabsent: [unique.csv]\n")
        return
    Path("case.yaml").write_text(f"kind: {kind}\n")
    write("expected/unique.csv", columns[kind], firsts, as_spreadsheet=False)


main(int(sys.argv[1]))
