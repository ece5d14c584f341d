"""A correct solution."""

import csv
from collections import defaultdict
from decimal import Decimal


def main() -> str:
    totals: defaultdict[str, Decimal] = defaultdict(Decimal)
    with open("expenses.csv", encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        if "amount" not in (rows.fieldnames or []):
            return "no amount column"
        for row in rows:
            totals[row["category"]] += Decimal(row["amount"])
    with open("totals.csv", "w", newline="") as file:
        csv.writer(file).writerows([("category", "total"), *sorted(totals.items())])
    return "Wrote totals.csv"


print(main())
