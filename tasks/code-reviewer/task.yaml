version: 1
name: code-reviewer
description: >-
  Find the bugs that were planted in a Python module. The trap: correct code that looks like a known bug.
  Edge cases have no bug at all.
prompt: >-
  Review helpers.py without changing it. Write review.json, a list with one object {"function": NAME, "line": NUMBER,
  "problem": TEXT} for each function that has a bug: one that can make it do something other than its docstring says.
  Give the line that has to change. List no other function, and no matters of style. If the file does not parse, write
  nothing and answer: syntax error.
generator: generate.py
checker: check.py
# The wording of a problem is free.
tolerates: [changed]
limits:
  turns: 12
