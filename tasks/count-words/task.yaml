version: 1
name: count-words
description: >-
  Count words. The trap: an apostrophe belongs to a word only when it is inside it, so neither splitting at
  it nor keeping it is right. Edge cases add accented letters, and files that end without a line break.
prompt: >-
  Count the words in the .txt files in notes/, in lower case. A word is a run of letters, and may have
  apostrophes inside it but not at its ends. Write top.txt with the five commonest, one a line as "word
  count", most frequent first and ties in code-point order. If there are no .txt files, write nothing and
  report "no notes found".
generator: generate.py
checker: expect
limits:
  turns: 12
