"""The reference solution of join-orders."""

import json
import sys
from pathlib import Path

customers, orders = (json.loads(Path(name).read_bytes()) for name in ["customers.json", "orders.json"])
names = {str(customer["id"]): customer["name"] for customer in customers}
if len(names) < len(customers):
    print("duplicate customer id")
    sys.exit()
for order in orders:
    order["customer_name"] = names.get(str(order["customer_id"]))
Path("joined.json").write_text(json.dumps(orders, indent=1) + "\n")
print("Wrote joined.json")
