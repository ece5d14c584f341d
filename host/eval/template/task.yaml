version: 1
name: NAME
prompt: Add up the numbers in numbers.txt and write the total to sum.txt.
generator: generate.py
checker: CHECKER
