"""The licence texts of all that goes into the binary."""

import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

GUEST = "wasm32-wasip2"
#: A workspace, the packages of it that are shipped, and the target that they are built for.
SHIPPED = [
    (".", ["skill-forge"], "host-tuple"),
    ("checkers", ["expect"], GUEST),
    ("toolbox", ["shell", "coreutils", "tools"], GUEST),
    ("toolbox/python", ["driver"], GUEST),
]
LICENCE_FILES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE", "COPYRIGHT")
OPENING = """\
skill-forge includes the software below. It also includes Rust's standard library (MIT OR Apache-2.0), wasi-libc
(Apache-2.0 WITH LLVM-exception OR Apache-2.0 OR MIT), zlib (Zlib), and SQLite and the time zone database, which are in
the public domain. The source of each Rust package is on crates.io.
"""


def printed(directory: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True).stdout


def packages(root: Path) -> Iterator[dict[str, Any]]:
    for workspace, shipped, target in SHIPPED:
        tree = ["tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", f"--target={target}"]
        lines = printed(root / workspace, "cargo", *tree, *(f"--package={name}" for name in shipped))
        linked = {tuple(line.split()[:2]) for line in lines.splitlines()}
        metadata = json.loads(
            printed(root / workspace, "cargo", "metadata", "--locked", "--format-version=1")
        )
        for package in metadata["packages"]:
            if package["source"] and (package["name"], f"v{package['version']}") in linked:
                yield package


def texts(package: dict[str, Any]) -> list[str]:
    """Licence files at the top, and those of C code that the package carries one directory down."""
    directory = Path(package["manifest_path"]).parent
    files = sorted([*directory.glob("*"), *directory.glob("*/*")])
    found = [path for path in files if path.is_file() and path.name.upper().startswith(LICENCE_FILES)]
    stated = "These packages carry no licence file. Each states the licence given beside it."
    return [path.read_text(errors="replace").strip() for path in found] or [stated]


def notices(root: Path, binary: Path) -> str:
    users: defaultdict[str, set[str]] = defaultdict(set)
    for package in packages(root):
        for text in texts(package):
            users[text].add(f"{package['name']} {package['version']} ({package['license']})")
    with tempfile.TemporaryDirectory() as empty:
        read = "python3 -c 'print(open(\"/usr/lib/python3.14/LICENSE.txt\").read())'"
        cache = f"SKILL_FORGE_CACHE={root / 'target/tmp/components'}"
        step = json.loads(
            printed(Path(empty), "env", cache, binary, "exec", "--json", "--dir", ".", "-c", read)
        )
    users[step["steps"][0]["stdout"].strip()].add("CPython")
    sections = sorted("\n".join([*sorted(names), "", text, ""]) for text, names in users.items())
    return f"\n{'=' * 80}\n".join([OPENING, *sections])
