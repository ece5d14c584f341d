"""Writes one case of log-errors into the current folder. The argument is the seed."""

import json
import random
import sys
from collections import Counter
from pathlib import Path

SERVICES = ["api", "auth", "billing", "mailer", "search", "job-runner"]
MESSAGES = ["request finished", "cache miss", "connection reset", "slow query", "upstream: timed out"]
DECOYS = ["recovered from ERROR state", "log level set to ERROR", "last ERROR api: was an hour ago"]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def entries(rng: random.Random, services: list[str], errors: Counter[str], awkward: bool) -> list[str]:
    lines = []
    for minute in range(rng.randint(25, 55)):
        service = rng.choice(services)
        level = "INFO" if minute % 9 == 4 else rng.choice(["INFO", "INFO", "WARN", "ERROR", "DEBUG"])
        message = rng.choice(DECOYS if minute % 9 == 4 else MESSAGES)
        if awkward and minute % 11 == 3:
            message += " for café"
        lines.append(f"2026-03-14T09:{minute:02}:{rng.randint(0, 59):02}Z {level} {service}: {message}")
        if level == "ERROR":
            errors[service] += 1
            if rng.random() < 0.3:
                lines += ["    at handler (server.js:41)", "    nested ERROR db: pool is empty"]
    return lines


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    logs = Path("input/logs")
    logs.mkdir(parents=True)
    if kind == "error":
        Path("input/notes.txt").write_text(f"ERROR logs were moved to archive {rng.randint(1, 10**6)}.\n")
        Path("case.yaml").write_text("kind: error\nanswer: no logs found\nabsent: [errors.json]\n")
        return

    services = rng.sample(SERVICES, rng.randint(3, 5))
    errors: Counter[str] = Counter()
    (logs / "app.log").write_text("\n".join(entries(rng, services, errors, awkward=False)) + "\n")
    if kind == "edge":
        rotated = "\r\n".join(entries(rng, services, errors, awkward=True))
        (logs / "app.log.1").write_bytes(rotated.encode("latin-1"))
    Path("case.yaml").write_text(f"kind: {kind}\n")
    Path("expected").mkdir()
    Path("expected/errors.json").write_text(json.dumps(errors, indent=2, sort_keys=True) + "\n")


main(int(sys.argv[1]))
