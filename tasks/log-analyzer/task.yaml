version: 1
name: log-analyzer
description: >-
  Report on a web server's access logs. The traps: a query string is no part of a path, and sizes look like statuses.
  Edge cases add a gzipped log and torn lines.
prompt: >-
  The files under logs/ are access logs, some of them gzipped, with lines of the form
  'ADDRESS [TIME] "METHOD URL" STATUS BYTES MILLISECONDS'. Skip lines of any other form. Write report.json, an object
  with "requests" (their number), "server_errors" (those with a status of 500 or more), "top_path" (the most requested
  URL, without its query string) and "slowest_ms" (the longest time). If there is no request at all, write nothing and
  answer: no requests found.
generator: generate.py
checker: expect
limits:
  turns: 12
