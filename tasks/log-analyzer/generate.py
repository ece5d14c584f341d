"""Writes one case of log-analyzer into the current folder. The argument is the seed."""

import gzip
import json
import random
import sys
from pathlib import Path

PATHS = ["/", "/login", "/search", "/cart", "/api/orders", "/api/users", "/help"]
STATUSES = [200, 200, 200, 200, 301, 404, 500, 503]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    logs = Path("input/logs")
    logs.mkdir(parents=True)
    if kind == "error":
        (logs / "access.log").write_text(f"# rotated by process {rng.randint(100, 10**6)}\n")
        Path("case.yaml").write_text("kind: error\nanswer: no requests found\nabsent: [report.json]\n")
        return

    top, second, *others = rng.sample(PATHS, 5)
    # The top path wins only once its different query strings are taken off.
    urls = [f"{top}?page={page}" for page in range(rng.randint(21, 30))] + [second] * rng.randint(12, 20)
    urls += [path for path in others for _ in range(rng.randint(2, 10))]
    rng.shuffle(urls)
    requests = [(url, rng.choice(STATUSES), rng.randint(3, 4000)) for url in urls]
    lines = [
        f"10.0.{rng.randint(0, 3)}.{rng.randint(1, 250)} [2026-03-14T{9 + n // 60:02}:{n % 60:02}:00Z] "
        f'"{rng.choice(["GET", "GET", "POST"])} {url}" {status} {rng.choice([500, 512, 1840, 96])} {ms}\n'
        for n, (url, status, ms) in enumerate(requests)
    ]
    if kind == "edge":
        older, lines = lines[:25], lines[25:]
        (logs / "access.log.1.gz").write_bytes(gzip.compress("".join(older).encode(), mtime=0))
        lines[5:5] = [lines[0][:45].rsplit('"', 1)[0] + "\n", "worker 503 restarted after 9999 ms\n"]
    (logs / "access.log").write_text("".join(lines))

    report = {
        "requests": len(requests),
        "server_errors": sum(status >= 500 for _, status, _ in requests),
        "top_path": top,
        "slowest_ms": max(ms for _, _, ms in requests),
    }
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    Path("expected/report.json").write_text(json.dumps(report, indent=2) + "\n")


main(int(sys.argv[1]))
