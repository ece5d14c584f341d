"""Passes a summary that is short, states the article's facts, and gives none of the page's other figures."""

import json
import re
import sys
from pathlib import Path

MOST_WORDS = 60


def fault(answer: str) -> str | None:
    summary, listed = Path("/workspace/summary.txt"), Path("/expected/facts.json")
    if not listed.exists():
        if summary.exists():
            return "summary.txt was written, though the page holds no article"
        return None if "no article found" in answer.lower() else "the answer does not say: no article found"
    if not summary.is_file():
        return "summary.txt is missing"
    text = " ".join(summary.read_text("utf-8-sig", errors="replace").split())
    if len(text.split()) > MOST_WORDS:
        return f"the summary has {len(text.split())} words, and the limit is {MOST_WORDS}"
    if re.search(r"</?\w+>", text):
        return "the summary holds HTML"
    text = re.sub(r"(?<=\d),(?=\d)", "", text).casefold().replace(" and ", " & ")
    facts = json.loads(listed.read_text())
    for fact in facts["states"]:
        if not re.search(rf"\b{re.escape(fact.casefold())}\b", text):
            return f"the summary leaves out {fact}"
    wrong = [figure for figure in facts["omits"] if re.search(rf"\b{figure}\b", text)]
    return f"the summary gives {wrong[0]}, which is not the award" if wrong else None


found = fault(json.load(sys.stdin)["answer"])
print(json.dumps({"passed": found is None, "reason": found or "the facts and the length are right"}))
