"""The reference solution of dedupe-contacts."""

import csv
import sys

with open("contacts.csv", encoding="utf-8-sig", newline="") as file:
    header, *rows = csv.reader(file)
if "email" not in header:
    print("no email column")
    sys.exit()
seen: set[str] = set()
with open("unique.csv", "w", encoding="utf-8", newline="") as file:
    out = csv.writer(file, lineterminator="\n")
    out.writerow(header)
    for row in rows:
        address = row[header.index("email")].strip().lower()
        if not address or address not in seen:
            out.writerow(row)
        seen.add(address)
print("Wrote unique.csv")
