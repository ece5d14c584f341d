"""The baseline for speed: count a query's words in each name and description, by substring.

It lower-cases the skills once, beforehand, and prints the milliseconds that each query took.
"""

import json
import re
import sys
import time
from pathlib import Path


def best_fifty(texts: list[str], query: str) -> list[int]:
    words = set(re.findall(r"\w+", query.lower()))
    counts = [sum(1 for word in words if word in text) for text in texts]
    return sorted(range(len(texts)), key=counts.__getitem__, reverse=True)[:50]


def main() -> None:
    data = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    texts = [" ".join(skill).lower() for skill in data["skills"]]
    times = []
    for query in data["queries"]:
        start = time.perf_counter()
        best_fifty(texts, query)
        times.append((time.perf_counter() - start) * 1000)
    json.dump(times, sys.stdout)


if __name__ == "__main__":
    main()
