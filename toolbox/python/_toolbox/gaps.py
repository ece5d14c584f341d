"""Tells a failure that real Python would not have had from the program's own."""

import sys
import types
from pathlib import Path

import _system

#: What the standard library has on Linux, and this build lacks.
MISSING_ATTRIBUTES = {
    "hashlib": "pbkdf2_hmac scrypt",
    "os": """chown ctermid fchown fork forkpty get_terminal_size getgroups getloadavg getlogin
        getpgid getppid getxattr killpg lchown listxattr mkfifo mknod nice openpty posix_spawn
        sched_getaffinity sendfile setpgrp setsid setxattr statvfs sync sysconf ttyname wait""",
    "shutil": "disk_usage",
    "signal": "alarm pause pthread_sigmask setitimer",
    "socket": "AF_UNIX",
    "time": "tzset",
}

LISTED = Path(__file__).with_name("missing_modules.txt").read_text().splitlines()
MISSING_MODULES = frozenset(name for line in LISTED if not line.startswith("#") for name in line.split())
#: In the standard library, but not on Linux.
OTHER_PLATFORMS = {"_overlapped", "_scproxy", "_winapi", "_wmi", "msvcrt", "nt", "winreg", "winsound"}


def check_failure(error: BaseException | None) -> None:
    """Records a gap if one led to this error, which has ended the program."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if what := missing_part(error):
            _system.gap(f"python3 has no {what}")
            return
        error = error.__cause__ or error.__context__


def missing_part(error: BaseException) -> str | None:
    if isinstance(error, ModuleNotFoundError):
        return missing_module(error.name or "")
    if isinstance(error, AttributeError) and isinstance(error.obj, types.ModuleType):
        module = error.obj.__name__
        if error.name in MISSING_ATTRIBUTES.get(module, "").split():
            return f"{module}.{error.name}"
    # `-m`, and the archive modules, put the failed import into words of their own.
    if isinstance(error, SystemExit) and isinstance(error.code, str):
        return missing_module(error.code.partition(": No module named ")[2])
    message = error.args[0] if error.args and isinstance(error.args[0], str) else ""
    if "module is not available" in message or "requires the (missing)" in message:
        return "bz2, lzma or zstd module"
    return None


def missing_module(name: str) -> str | None:
    package = name.partition(".")[0]
    is_standard = name in sys.stdlib_module_names and name not in OTHER_PLATFORMS
    return f"module {name}" if is_standard or package in MISSING_MODULES else None
