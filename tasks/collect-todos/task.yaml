version: 1
name: collect-todos
description: >-
  Collect markers from source code. The trap: sorted as text, line 10 comes before line 9. TODO also stands in
  strings and names. Edge cases add CRLF, a space in a file's name, and a second marker within a note.
prompt: >-
  Find the comments that start with "# TODO:" or "# FIXME:" in the .py files anywhere under src/. Write
  todos.txt with a line "PATH:LINE: MARKER note" for each, such as "src/app.py:7: TODO split this", sorted by
  path in code-point order and then by line. If there is no src/ folder, write nothing and report "no src
  folder".
generator: generate.py
checker: expect
settings:
  files:
    todos.txt: {format: lines}
limits:
  turns: 12
