"""Reads lines of [schema, document] from a file, and prints each document's first error, or null."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

errors = []
for line in Path(sys.argv[1]).read_text().splitlines():
    schema, document = json.loads(line)
    Draft202012Validator.check_schema(schema)
    error = best_match(Draft202012Validator(schema).iter_errors(document))
    errors.append(error and f"{error.json_path}: {error.message[:300]}")
print(json.dumps(errors))
