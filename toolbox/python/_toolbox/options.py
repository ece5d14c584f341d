"""The command line of python3."""

import sys
from dataclasses import dataclass, field

USAGE = """usage: python3 [option] ... [-c cmd | -m mod | file | -] [arg] ...
Try `python -h' for more information."""
SWITCHES = "bBdEhiIOPqRsSuvVx?"
WITH_VALUE = "cmWX"
LONG_NAMES = {"--help": "-h", "--version": "-V"}


@dataclass
class Options:
    #: The letters of the switches, repeats included.
    switches: str = ""
    warnings: list[str] = field(default_factory=list)
    extensions: list[str] = field(default_factory=list)
    command: str | None = None
    module: str | None = None
    #: What the program sees as `sys.argv`.
    argv: list[str] = field(default_factory=list)


def refuse(message: str) -> SystemExit:
    print(message, USAGE, sep="\n", file=sys.stderr)
    return SystemExit(2)


def parse(arguments: list[str]) -> Options:
    options = Options()
    rest = list(arguments)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word == "--":
            break
        word = LONG_NAMES.get(word, word)
        if word.startswith("--"):
            raise refuse(f"unknown option {word}")
        for end, letter in enumerate(word[1:], 2):
            if letter in SWITCHES:
                options.switches += letter
                continue
            if letter not in WITH_VALUE:
                raise refuse(f"Unknown option: -{letter}")
            if not word[end:] and not rest:
                raise refuse(f"Argument expected for the -{letter} option")
            value = word[end:] or rest.pop(0)
            if letter in "WX":
                (options.warnings if letter == "W" else options.extensions).append(value)
                break
            options.command, options.module = (value, None) if letter == "c" else (None, value)
            options.argv = [f"-{letter}", *rest]
            return options
    options.argv = rest or [""]
    return options
