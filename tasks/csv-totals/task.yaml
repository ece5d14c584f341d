version: 1
name: csv-totals
description: >-
  Aggregate a CSV. The trap: a vendor's name may hold a comma, so a line cannot be split at every comma.
  Edge cases come from a spreadsheet (byte-order mark, CRLF, columns in another order, refunds).
prompt: >-
  Add up the amount column of expenses.csv for each category. Write totals.csv with the header
  category,total, sorted by category, with two decimals. If the file lacks that column, write nothing
  and report "no amount column".
generator: generate.py
checker: expect
limits:
  turns: 8
