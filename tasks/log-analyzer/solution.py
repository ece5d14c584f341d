"""A correct solution."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path

REQUEST = re.compile(r'(?m)^\S+ \[.*?\] "\w+ ([^?"]*)[^"\n]*" (\d+) \d+ (\d+)$')

logs = (
    gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in Path("logs").iterdir()
)
requests = [found for log in logs for found in REQUEST.findall(log.decode())]
if requests:
    report = {
        "requests": len(requests),
        "server_errors": sum(int(status) >= 500 for _, status, _ in requests),
        "top_path": Counter(path for path, _, _ in requests).most_common(1)[0][0],
        "slowest_ms": max(int(ms) for _, _, ms in requests),
    }
    Path("report.json").write_text(json.dumps(report))
else:
    print("no requests found")
