version: 1
name: join-orders
description: >-
  Join two JSON files. The trap: an id is a number in one place and a string in another, so a plain lookup
  finds no customer. Edge cases add orders of unknown customers, an id of 0, and a byte-order mark.
prompt: >-
  Join orders.json to customers.json by customer id, which may be written as a number or as a string. Write
  joined.json: every order as it is and in its place, with a new field customer_name, which is null if there
  is no such customer. If two customers share an id, write nothing and report "duplicate customer id".
generator: generate.py
checker: expect
limits:
  turns: 12
