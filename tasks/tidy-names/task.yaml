version: 1
name: tidy-names
description: >-
  Rename files. The trap: two files may want the same name, and a plain mv loses one of them.
  Edge cases add names that are already tidy, start with a hyphen, or have several dots.
prompt: >-
  Rename the files in photos/ so that each name is lower case, with every run of spaces and underscores
  replaced by one hyphen. A file whose name is already right keeps it. Take the others in code-point order,
  and if a new name is taken, put -2, -3 and so on before its last extension. If there is no photos/
  folder, change nothing and report "no photos folder".
generator: generate.py
checker: expect
settings:
  extra_files: forbid
limits:
  turns: 12
