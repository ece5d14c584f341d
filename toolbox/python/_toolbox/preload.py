"""Modules that are already imported when python3 starts. Others are compiled when they are needed."""

import ast
import builtins
import contextlib
import gc
import importlib
import sys
import traceback
import warnings
from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import Any

COMMON = """
    argparse ast atexit base64 bisect calendar collections.abc configparser contextlib copy csv dataclasses
    datetime decimal difflib encodings.ascii encodings.cp1252 encodings.cp437 encodings.latin_1
    encodings.utf_16 encodings.utf_16_le encodings.utf_8_sig enum filecmp fnmatch fractions functools getopt
    glob gzip hashlib heapq html html.parser importlib.util io ipaddress itertools json json.tool linecache
    locale logging math operator pathlib pickle pprint random re runpy shlex shutil sqlite3 stat statistics
    string struct subprocess tarfile tempfile textwrap time tomllib traceback typing unicodedata
    urllib.parse uuid warnings xml.etree.ElementTree zipfile zlib __future__ _colorize _strptime email.utils
    fileinput mimetypes platform secrets unittest zoneinfo
""".split()

#: All modules of the snapshot, by full name.
loaded: set[str] = set()
#: The top-level names among them that a file beside the program would hide in a fresh interpreter.
can_be_hidden: set[str] = set()


def import_common_modules() -> None:
    for name in COMMON:
        importlib.import_module(name)


def sum_in_order(iterable: Iterable[Any], /, start: Any = 0) -> Any:
    return reduce(add, iterable, start)


def underline_whole_calls() -> None:
    """Later tracebacks mark a call's brackets, and leave the marks out where a line only assigns or returns one."""
    anchors = vars(traceback)["_extract_caret_anchors_from_line_segment"]

    def unless_a_call(segment: str) -> Any:
        with contextlib.suppress(SyntaxError):
            if isinstance(ast.parse(f"({segment}\n)", mode="eval").body, ast.Call):
                return None
        return anchors(segment)

    def shows_marks(_: object, start: int, end: int, lines: list[str], found: object) -> bool:
        return bool(found or lines[0][:start].strip() or lines[-1][end:].strip())

    vars(traceback)["_extract_caret_anchors_from_line_segment"] = unless_a_call
    traceback.StackSummary._should_show_carets = shows_marks  # type: ignore[attr-defined]


def follow_debian() -> None:
    """Undoes the changes since Debian 12's Python 3.11 that show in ordinary scripts."""
    # Models often write "\d" in a pattern, which 3.11 accepts in silence.
    warnings.filterwarnings("ignore", ".* is an invalid (octal )?escape sequence", SyntaxWarning)
    for newer in "datetime.datetime.utc", "'(count|maxsplit|flags)' is passed as":
        warnings.filterwarnings("ignore", newer, DeprecationWarning)
    # Later versions correct the rounding as they add, so a total of prices ends in other digits.
    sum_in_order.__name__ = sum_in_order.__qualname__ = "sum"
    sum_in_order.__module__ = "builtins"
    vars(builtins)["sum"] = sum_in_order
    underline_whole_calls()


def freeze() -> None:
    loaded.update(sys.modules)
    for name, module in sys.modules.items():
        if "." not in name and getattr(module.__spec__, "has_location", False):
            can_be_hidden.add(name)
    can_be_hidden.difference_update(["encodings", "_toolbox"])
    # A collection writes to each object that it visits, and a page of the snapshot is copied when written.
    gc.collect()
    gc.freeze()
    # With its usual threshold, CPython 3.14.0's collector makes reading a large table seven times slower.
    gc.set_threshold(100_000)
