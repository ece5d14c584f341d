"""Ends the process as CPython does, without the cost of taking the snapshot's modules apart."""

import atexit
import contextlib
import gc
import io
import linecache
import sys
import threading
from types import TracebackType

import _system

from . import gaps, preload

INTERRUPTED = 130
CANNOT_FLUSH = 120
UNKNOWN_LAYER = 100

#: CPython flushes a file's output before it reports the end, but not that of `-c` or `-m`.
runs_a_file = False


def finish(errors: list[BaseException]) -> None:
    """`errors` holds what the program raised, if anything."""
    if runs_a_file:
        flush_standard_streams()
    status = report(errors.pop()) if errors else 0
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    flushed = flush_standard_streams()
    finalise_objects()
    _system.exit(status if flush_standard_streams() and flushed else CANNOT_FLUSH)


def report(error: BaseException) -> int:
    """Prints what ended the program, and returns the exit status."""
    if isinstance(error, SystemExit) and error.code in (None, 0):
        return 0
    gaps.check_failure(error)
    if isinstance(error, SystemExit):
        if isinstance(error.code, int):
            return error.code & 0xFF
        print(error.code, file=sys.stderr)
        return 1
    if isinstance(error, SyntaxError) and error.text is None and error.filename and error.lineno:
        error.text = linecache.getline(error.filename, error.lineno) or None
    frames = without_our_frames(error.__traceback__)
    try:
        sys.excepthook(type(error), error.with_traceback(frames), frames)
    except SystemExit as request:
        return report(request)
    return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def without_our_frames(frames: TracebackType | None) -> TracebackType | None:
    """What this package does in Python, real Python does in C."""
    kept = []
    while frames:
        if frames.tb_frame.f_globals.get("__package__") != __package__:
            kept.append(frames)
        frames = frames.tb_next
    for entry in reversed(kept):
        entry.tb_next, frames = frames, entry
    return frames


def flush_standard_streams() -> bool:
    flushed = True
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        try:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        except (OSError, ValueError, AttributeError):
            flushed = False
    return flushed


def finalise_objects() -> None:
    """Lets go of the program's modules, so that `__del__` runs and files left open are written out."""
    # The collector would close the layers of a file in any order, and lose what the upper ones hold.
    files = open_files()
    for name in [*sys.modules.keys() - preload.loaded, "__main__"]:
        sys.modules.pop(name, None)
    gc.collect()
    for file in files:
        with contextlib.suppress(Exception):
            file.flush() if file in (sys.stdout, sys.stderr) else file.close()


def open_files() -> list[io.IOBase]:
    """The program's file objects, each before those that it may write to."""
    if not _system.any_writable():
        return []
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, io.IOBase)}
    return sorted((it for it in objects if type(it) in kinds), key=layer, reverse=True)


def layer(file: object) -> int:
    """How many objects lie between this one and its descriptor, or more where that is unknown."""
    if isinstance(file, io.FileIO):
        return 0
    for name in "buffer", "raw", "fileobj":
        with contextlib.suppress(AttributeError, ValueError):
            return 1 + layer(getattr(file, name))
    return 0 if isinstance(file, io.RawIOBase) else UNKNOWN_LAYER
