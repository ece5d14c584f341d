"""A correct solution: it tries each docstring's example, and reads for the bugs that no example shows."""

import ast
import json
import re
import runpy
import sys
from pathlib import Path

source = Path("helpers.py").read_text()
try:
    module = ast.parse(source)
except SyntaxError:
    print("syntax error")
    sys.exit()
names = runpy.run_path("helpers.py")

review = []
for function in (node for node in module.body if isinstance(node, ast.FunctionDef)):
    code = ast.unparse(function)
    example = (ast.get_docstring(function) or "").partition("Example: ")[2]
    if not eval(example, names):
        line, problem = function.body[-1].lineno, "its example does not hold"
    elif re.search(r"(?s)(\w+)=\[\].*\1\.append", code):
        line, problem = function.lineno, "it changes a default that all calls share"
    elif re.search(r"return \w+ is '", code):
        line, problem = function.body[-1].lineno, "it compares text by identity"
    else:
        continue
    review.append({"function": function.name, "line": line, "problem": problem})
Path("review.json").write_text(json.dumps(review))
