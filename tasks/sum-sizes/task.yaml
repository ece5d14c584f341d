version: 1
name: sum-sizes
description: >-
  Add up file sizes. The trap: a glob passes over hidden files and folders. Edge cases add names with spaces,
  several dots or none, a folder with a dot in its name, and an empty file.
prompt: >-
  Add up the sizes in bytes of all the files anywhere under data/, for each extension: what follows the last
  dot in a file's name, in lower case, or "none" if the name has no dot. Write sizes.csv with the header
  extension,files,bytes, sorted by extension. If there is no data/ folder, write nothing and report "no data
  folder".
generator: generate.py
checker: expect
limits:
  turns: 12
