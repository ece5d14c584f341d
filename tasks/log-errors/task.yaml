version: 1
name: log-errors
description: >-
  Count log errors. The trap: the word ERROR also stands in messages of other levels and in stack traces.
  Edge cases add a rotated log, CRLF and bytes that are not UTF-8.
prompt: >-
  Each entry in the files under logs/ starts with a line of the form "TIME LEVEL service: message".
  Count the entries of level ERROR for each service, and write errors.json as an object from service to
  count, leaving out services with none. If logs/ holds no files, write nothing and report "no logs found".
generator: generate.py
checker: expect
limits:
  turns: 12
