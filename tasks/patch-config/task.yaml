version: 1
name: patch-config
description: >-
  Patch a config file in place. The trap: every section has the same keys, so a plain substitution changes
  them all. Edge cases add values that hold / & = and %, and a setting that is commented out.
prompt: >-
  Each line of changes.txt has the form section.key=value. Set those keys in app.ini, as "key = value", and
  leave every other line as it is, comments included. If any of those keys is not in its section, change
  nothing and report "unknown setting".
generator: generate.py
checker: expect
settings:
  files:
    app.ini: {format: lines}
limits:
  turns: 12
