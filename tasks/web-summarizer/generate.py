"""Writes one case of web-summarizer into the current folder. The argument is the seed."""

import json
import random
import sys
from pathlib import Path

GROUPS = ["Harbour Trust", "Northfield Growers", "Lantern Theatre", "Riverside Rowing Club", "Oakway School"]
TOWNS = ["Aldmouth", "Brackenford", "Carrowby", "Dunmere", "Eastwick", "Fallowdale"]
PLANS = ["repair its roof", "build a workshop", "buy solar panels", "open a library", "drain its field"]
MONTHS = ["January", "February", "April", "June", "September", "October", "November"]
ASIDES = [
    "Members have been asking for the change for years, and a long queue formed at the last open meeting.",
    "The committee thanked the many volunteers who gave up their weekends to prepare the application.",
    "Neighbours will be told about road closures in good time, according to a notice in the window.",
    "An earlier attempt failed when the builder who had been chosen went out of business.",
    "Visitors are asked to use the side entrance for as long as the scaffolding stands.",
]
KINDS = ["happy", "happy", "edge", "happy", "edge", "error"]


def page(main: str, advert: int, rumour: int) -> str:
    return f"""<!doctype html>
<html><head><meta charset="utf-8"><title>The Coast Courier</title>
<script>var offer = "win ${advert:,}";</script></head>
<body><nav><a href="/">Home</a> <a href="/sport">Sport</a></nav>
<aside><p>Borrow ${advert:,} today with no forms to fill in.</p></aside>
{main}
<section class="comments"><p>I heard it was really ${rumour:,}.</p></section>
</body></html>
"""


def main(seed: int) -> None:
    rng = random.Random(seed)
    kind = KINDS[seed % len(KINDS)]
    amount, misprint, advert, rumour = (500 * n for n in rng.sample(range(40, 1900), 4))
    Path("input").mkdir()
    Path("expected").mkdir()
    Path("case.yaml").write_text(f"kind: {kind}\n")
    if kind == "error":
        Path("input/page.html").write_text(page("<h1>Subscribe to keep reading</h1>", advert, rumour))
        return

    group = "Café Müller & Friends" if kind == "edge" else rng.choice(GROUPS)
    town, month, year = rng.choice(TOWNS), rng.choice(MONTHS), rng.randint(2027, 2031)
    spelled = group.replace("&", "&amp;").replace("é", "&eacute;").replace("ü", "&#252;")
    printed = misprint if kind == "edge" else amount
    lead = f"<b>{spelled}</b> in {town} has been awarded ${printed:,} to {rng.choice(PLANS)}."
    rest = [*rng.sample(ASIDES, 4), f"Work starts in {month} {year}."]
    rng.shuffle(rest)
    if kind == "edge":
        rest.append(f"<em>Correction: the award is ${amount:,}.</em>")
    paragraphs = "\n".join(f"<p>{text}</p>" for text in [lead, *rest])
    article = f"<article><h1>Grant brings relief</h1>\n{paragraphs}\n</article>"
    Path("input/page.html").write_text(page(article, advert, rumour))
    facts = {"states": [group, town, month, str(year), str(amount)], "omits": [misprint, advert, rumour]}
    Path("expected/facts.json").write_text(json.dumps(facts, indent=2) + "\n")


main(int(sys.argv[1]))
