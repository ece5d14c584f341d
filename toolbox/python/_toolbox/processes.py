"""Child processes. The standard `subprocess` module runs unchanged on top of these calls."""

import errno
import os
import struct
import sys
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

import _system

from . import linux

WNOHANG = 1

#: Each child that has not been waited for, with the last signal that it was sent.
children: dict[int, int] = {}


def install() -> None:
    linux.add_to_os(execv, execve, execvp, execvpe, kill, system, waitpid, waitstatus_to_exitcode)
    linux.add_to_os(
        WNOHANG=WNOHANG,
        WEXITSTATUS=lambda status: status >> 8,
        WIFEXITED=lambda status: status & 0x7F == 0,
        WIFSIGNALED=lambda status: status & 0x7F != 0,
        WIFSTOPPED=lambda status: False,
        WSTOPSIG=lambda status: status >> 8,
        WTERMSIG=lambda status: status & 0x7F,
    )
    module = sys.modules["_posixsubprocess"] = types.ModuleType("_posixsubprocess")
    vars(module)["fork_exec"] = fork_exec

    import shutil

    vars(shutil)["which"] = which


def joined(items: Iterable[linux.Path]) -> bytes:
    encoded = [os.fsencode(item) for item in items]
    if any(b"\0" in item for item in encoded):
        raise ValueError("embedded null byte")
    return b"".join(item + b"\0" for item in encoded)


def entries(environment: Mapping[str, str] | Mapping[bytes, bytes]) -> list[bytes]:
    return [os.fsencode(name) + b"=" + os.fsencode(value) for name, value in environment.items()]


def spawn(
    program: linux.Path,
    argv: Sequence[linux.Path],
    env: Sequence[bytes] | None = None,
    cwd: linux.Path | None = None,
    fds: Mapping[int, int] | None = None,
) -> int:
    """`fds` maps the child's descriptors to ours. It inherits the standard streams that are not named."""
    directory = os.getcwdb() if cwd is None else linux.real_directory(cwd)
    target = os.fsencode(program)
    if b"/" in target:
        target = os.path.join(directory, target)
    pairs = b"".join(struct.pack("<HH", *pair) for pair in {0: 0, 1: 1, 2: 2, **(fds or {})}.items())
    variables = entries(os.environb) if env is None else env
    try:
        pid = _system.spawn(target, directory, joined(argv), joined(variables), pairs)
    except OSError as error:
        raise linux.about(program, error) from None
    children[pid] = 0
    return pid


def fork_exec(
    argv: Sequence[linux.Path],
    candidates: Sequence[bytes],
    _close_fds: bool,
    kept: Sequence[int],
    cwd: linux.Path | None,
    env: Sequence[bytes] | None,
    stdin: int,
    _parent_stdin: int,
    _parent_stdout: int,
    stdout: int,
    _parent_stderr: int,
    stderr: int,
    _parent_errors: int,
    errors: int,
    *options: object,
) -> int:
    if options[-1] is not None:
        _system.gap("python3 cannot run a preexec_fn")
    # `subprocess` has joined a bare name to each directory of PATH, which the host searches by itself.
    program = os.path.basename(candidates[0]) if len(candidates) > 1 else candidates[0]
    fds = {fd: fd for fd in kept if fd != errors}
    fds.update({theirs: ours for theirs, ours in enumerate([stdin, stdout, stderr]) if ours != -1})
    return spawn(argv[0] if os.fsencode(argv[0]) == program else program, argv, env, cwd, fds)


def waitpid(pid: int, options: int) -> tuple[int, int]:
    if pid == -1:
        pid = next(iter(children), pid)
    if pid not in children:
        raise OSError(errno.ECHILD, os.strerror(errno.ECHILD))
    code = _system.wait(pid, not options & WNOHANG)
    if code < 0:
        return 0, 0
    signal = children.pop(pid)
    return pid, signal if signal and code == 128 + signal else code << 8


def waitstatus_to_exitcode(status: int) -> int:
    return -(status & 0x7F) or status >> 8


def kill(pid: int, signal: int) -> None:
    if pid == os.getpid() and pid not in children:
        if signal:
            __import__("signal").raise_signal(signal)
        return
    _system.kill(pid, signal)
    if signal and pid in children:
        children[pid] = signal


def system(command: linux.Path) -> int:
    return waitpid(spawn("/bin/sh", ["sh", "-c", command]), 0)[1]


def execvpe(file: linux.Path, args: Sequence[linux.Path], env: Mapping[str, str]) -> NoReturn:
    os._exit(_system.wait(spawn(file, args, entries(env)), True))


def execvp(file: linux.Path, args: Sequence[linux.Path]) -> NoReturn:
    execvpe(file, args, os.environ)


def execve(path: linux.Path, argv: Sequence[linux.Path], env: Mapping[str, str]) -> NoReturn:
    execvpe(linux.absolute(path), argv, env)


def execv(path: linux.Path, argv: Sequence[linux.Path]) -> NoReturn:
    execve(path, argv, os.environ)


def which(cmd: linux.Path, mode: int = os.X_OK, path: linux.Path | None = None) -> str | None:
    name = os.fsdecode(cmd)
    if "/" in name:
        return name if os.path.isfile(name) and os.access(name, mode) else None
    directories = os.environ.get("PATH", os.defpath) if path is None else path
    try:
        return os.fsdecode(_system.locate(os.fsencode(name), os.fsencode(directories), os.getcwdb()))
    except FileNotFoundError:
        return None
