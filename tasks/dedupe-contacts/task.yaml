version: 1
name: dedupe-contacts
description: >-
  Remove duplicate rows. The trap: rows with no address all look like one contact, and are lost.
  Edge cases come from a spreadsheet (byte-order mark, CRLF, columns in another order, commas in names).
prompt: >-
  Copy contacts.csv to unique.csv, with the same header and order, keeping only the first row for each address
  in the email column. Letter case and spaces around an address do not count. Keep every row that has no
  address. If there is no email column, write nothing and report "no email column".
generator: generate.py
checker: expect
limits:
  turns: 12
