"""Turns the snapshot into the process that the command line asks for."""

import codecs
import io
import logging
import os
import random
import runpy
import sys
import time
import types
import warnings
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from importlib.machinery import SourceFileLoader

import _system

from . import preload, shutdown
from .options import USAGE, Options, parse

Program = Callable[[], object]


def start() -> Program:
    """Returns the program as a call that adds no frame of its own."""
    inherit_environment()
    random.seed()
    vars(logging)["_startTime"] = time.time_ns()
    sys.orig_argv = os.fsdecode(_system.arguments()).split("\0")[:-1]
    options = parse(sys.orig_argv[1:])
    if "h" in options.switches or "?" in options.switches:
        return partial(print, USAGE.partition("\n")[0])
    if "V" in options.switches:
        return partial(print, "Python", sys.version if "VV" in options.switches else sys.version.split()[0])

    settings: Mapping[str, str] = {}
    if not {"E", "I"}.intersection(options.switches):
        settings = {name: os.environ[name] for name in os.environ if name.startswith("PYTHON")}
    configure(options, settings)
    sys.argv = options.argv
    directory, program = load(options)
    search = [os.path.abspath(entry) for entry in settings.get("PYTHONPATH", "").split(":") if entry]
    if not ({"I", "P"}.intersection(options.switches) or settings.get("PYTHONSAFEPATH")):
        search.insert(0, directory)
    sys.path[:0] = search
    for entry in search:
        forget_hidden_modules(entry)
    return program


def inherit_environment() -> None:
    variables = vars(os.environ)["_data"]
    for entry in _system.environment().split(b"\0")[:-1]:
        name, _, variables[name] = entry.partition(b"=")
    _system.set_current_directory(os.path.realpath(variables.get(b"PWD", b"/")))


def configure(options: Options, settings: Mapping[str, str]) -> None:
    if "i" in options.switches:
        _system.gap("python3 has no interactive mode")
    if level := options.switches.count("O") or len(settings.get("PYTHONOPTIMIZE", "")[:1].strip("0")):
        _system.configure("optimization_level", level)
    if "b" in options.switches:
        _system.configure("bytes_warning", options.switches.count("b"))
    for extension in options.extensions:
        name, has_value, value = extension.partition("=")
        sys._xoptions[name] = value if has_value else True
    if digits := sys._xoptions.get("int_max_str_digits") or settings.get("PYTHONINTMAXSTRDIGITS"):
        sys.set_int_max_str_digits(int(digits))
    if filters := [*filter(None, settings.get("PYTHONWARNINGS", "").split(",")), *options.warnings]:
        sys.warnoptions.extend(filters)
        vars(warnings)["_processoptions"](filters)

    if "u" in options.switches or settings.get("PYTHONUNBUFFERED"):
        for fd, name in (1, "stdout"), (2, "stderr"):
            raw = io.FileIO(fd, "w", closefd=False)
            raw.name = f"<{name}>"
            stream = io.TextIOWrapper(raw, "utf-8", getattr(sys, name).errors, "\n", write_through=True)
            vars(sys).update({name: stream, f"__{name}__": stream})
    if choice := settings.get("PYTHONIOENCODING"):
        encoding, _, errors = choice.partition(":")
        encoding = codecs.lookup(encoding or "utf-8").name
        for name in "stdin", "stdout", "stderr":
            handler = "backslashreplace" if name == "stderr" else errors or "strict"
            getattr(sys, name).reconfigure(encoding=encoding, errors=handler)


def load(options: Options) -> tuple[str, Program]:
    """The first directory of the search path, and the program."""
    run_module = vars(runpy)["_run_module_as_main"]
    # The snapshot's own module is out of the collector's reach, so what it held would never be finalised.
    main = types.ModuleType("__main__")
    vars(main).update(vars(sys.modules["__main__"]))
    sys.modules["__main__"] = main
    script = options.argv[0]
    if options.command is not None:
        return "", compiled(options.command + "\n", "<string>", main)
    if options.module is not None:
        if "." in options.module:
            # `runpy` warns of a submodule that is already imported.
            sys.modules.pop(options.module, None)
        return os.getcwd(), partial(run_module, options.module)
    shutdown.runs_a_file = True
    if script in ("", "-"):
        vars(main).update(__file__="<stdin>", __cached__=None)
        return "", compiled(sys.stdin.buffer.read(), "<stdin>", main)

    path = os.path.join(os.getcwd(), script)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except IsADirectoryError:
        return path, partial(run_module, "__main__", False)
    except OSError as error:
        message = f"can't open file {path!r}: [Errno {error.errno}] {error.strerror}"
        print(f"{sys.orig_argv[0]}: {message}", file=sys.stderr)
        raise SystemExit(2) from None
    if b"PK\x05\x06" in source and zipfile.is_zipfile(path):
        return path, partial(run_module, "__main__", False)
    if "x" in options.switches:
        source = b"\n" + source.partition(b"\n")[2]
    vars(main).update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    return os.path.dirname(os.path.realpath(path)), compiled(source, path, main)


def compiled(source: str | bytes, name: str, main: types.ModuleType) -> Program:
    return partial(exec, compile(source, name, "exec", dont_inherit=True), vars(main))


def forget_hidden_modules(directory: str) -> None:
    """A `csv.py` beside the program must win over the standard module, though that is already imported."""
    try:
        names = os.listdir(directory or ".")
    except OSError:
        return
    hidden = {name[:-3] for name in names if name.endswith(".py")} & preload.can_be_hidden
    packages = preload.can_be_hidden.intersection(names)
    hidden.update(name for name in packages if os.path.isfile(os.path.join(directory, name, "__init__.py")))
    if hidden:
        for name in [name for name in sys.modules if name.partition(".")[0] in hidden]:
            del sys.modules[name]
