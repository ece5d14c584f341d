"""A correct solution: the article's lead and its start date, with any correction applied."""

import html
import re
from pathlib import Path

article = re.search(r"(?s)<article>(.*)</article>", Path("page.html").read_text())
if article is None:
    print("no article found")
else:
    lead, *rest = (html.unescape(re.sub(r"<.*?>", "", p)) for p in re.findall(r"<p>(.*?)</p>", article[1]))
    if corrected := re.search(r"Correction:.*?(\$[\d,]*\d)", " ".join(rest)):
        lead = re.sub(r"\$[\d,]*\d", corrected[1], lead)
    start = next(text for text in rest if "starts" in text)
    Path("summary.txt").write_text(f"{lead} {start}\n")
