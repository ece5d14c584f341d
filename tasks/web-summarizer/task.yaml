version: 1
name: web-summarizer
description: >-
  Summarise a saved web page, checked by facts and length. The trap: adverts, scripts and comments hold other figures.
  Edge cases add a correction that changes the amount, and character references in the name.
prompt: >-
  page.html is a saved news page. Summarise its article in summary.txt, in at most 60 words of plain text. Say who got
  the money, how much, in which town, and when the work starts. Use nothing from outside the article, and give only the
  corrected figure if there is a correction. If the page holds no article, write nothing and answer: no article found.
generator: generate.py
checker: check.py
limits:
  turns: 12
