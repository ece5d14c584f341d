version: 1
name: stock-to-json
description: >-
  Filter a CSV and convert it to JSON. The trap: a product code looks like a number, and loses its leading
  zeros if it is made one. Edge cases add a byte-order mark, a line break in a name, and negative stock.
prompt: >-
  Write available.json as a list of the rows of products.csv whose stock is above zero, in their order. Each
  is an object with the code and the name exactly as they are written, and the price and the stock as numbers.
  If any stock is not a whole number, write nothing and report "bad stock value".
generator: generate.py
checker: expect
limits:
  turns: 12
