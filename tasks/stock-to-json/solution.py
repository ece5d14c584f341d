"""The reference solution of stock-to-json."""

import csv
import json
import sys

with open("products.csv", encoding="utf-8-sig", newline="") as file:
    rows = list(csv.DictReader(file))
try:
    stocks = [int(row["stock"]) for row in rows]
except ValueError:
    print("bad stock value")
    sys.exit()
available = [
    {**row, "price": float(row["price"]), "stock": stock}
    for row, stock in zip(rows, stocks, strict=True)
    if stock > 0
]
with open("available.json", "w") as file:
    json.dump(available, file, indent=1)
print("Wrote available.json")
