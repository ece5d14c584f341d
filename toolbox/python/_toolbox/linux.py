"""Makes CPython's WASI build look like Linux: its name, error numbers, permission bits and user."""

import errno
import gc
import os
import posix
import select
import signal
import stat
import sys
import types
from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any

import _system

USER_ID = 1000

# In order, from 1. Linux leaves 41 and 58 unused.
ERROR_NAMES = """
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT ENOTBLK EBUSY
    EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE EROFS EMLINK
    EPIPE EDOM ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY ELOOP - ENOMSG EIDRM ECHRNG EL2NSYNC
    EL3HLT EL3RST ELNRNG EUNATCH ENOCSI EL2HLT EBADE EBADR EXFULL ENOANO EBADRQC EBADSLT - EBFONT ENOSTR
    ENODATA ETIME ENOSR ENONET ENOPKG EREMOTE ENOLINK EADV ESRMNT ECOMM EPROTO EMULTIHOP EDOTDOT EBADMSG
    EOVERFLOW ENOTUNIQ EBADFD EREMCHG ELIBACC ELIBBAD ELIBSCN ELIBMAX ELIBEXEC EILSEQ ERESTART ESTRPIPE
    EUSERS ENOTSOCK EDESTADDRREQ EMSGSIZE EPROTOTYPE ENOPROTOOPT EPROTONOSUPPORT ESOCKTNOSUPPORT ENOTSUP
    EPFNOSUPPORT EAFNOSUPPORT EADDRINUSE EADDRNOTAVAIL ENETDOWN ENETUNREACH ENETRESET ECONNABORTED
    ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN ETOOMANYREFS ETIMEDOUT ECONNREFUSED EHOSTDOWN EHOSTUNREACH
    EALREADY EINPROGRESS ESTALE EUCLEAN ENOTNAM ENAVAIL EISNAM EREMOTEIO EDQUOT ENOMEDIUM EMEDIUMTYPE
    ECANCELED ENOKEY EKEYEXPIRED EKEYREVOKED EKEYREJECTED EOWNERDEAD ENOTRECOVERABLE
""".split()

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def install() -> None:
    # `sysconfig` finds its data by the platform's name.
    sys.modules["_sysconfigdata__linux_wasm32-wasi"] = __import__("_sysconfigdata__wasi_wasm32-wasi")
    vars(sys)["platform"] = "linux"
    renumber_errors()
    add_to_os(chdir, chmod, dup, dup2, fchmod, uname, pipe=_system.pipe, umask=_system.umask)
    add_to_os(**dict.fromkeys(["getuid", "geteuid", "getgid", "getegid"], lambda: USER_ID))
    add_accounts()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    vars(select)["select"] = select_by_polling
    import site

    site.main()


def add_to_os(*functions: Callable[..., object], **named: object) -> None:
    named.update({function.__name__: function for function in functions})
    vars(posix).update(named)
    vars(os).update(named)
    os.__all__.extend(named.keys() - os.__all__)


def renumber_errors() -> None:
    linux = {name: number for number, name in enumerate(ERROR_NAMES, 1) if name != "-"}
    # The table by which OSError picks its subclass has no name in Python.
    tables = gc.get_referrers(FileNotFoundError)
    (classes,) = (it for it in tables if type(it) is dict and it.get(errno.ENOENT) is FileNotFoundError)
    aliases = {"EWOULDBLOCK": linux["EAGAIN"], "EOPNOTSUPP": linux["ENOTSUP"], "EDEADLOCK": linux["EDEADLK"]}
    by_name = {name: classes.get(getattr(errno, name, None)) for name in linux}
    classes.clear()
    classes.update({linux[name]: error for name, error in by_name.items() if error})
    vars(errno).update(linux, **aliases, errorcode={number: name for name, number in linux.items()})


def add_accounts() -> None:
    """The `pwd` and `grp` modules, which know the sandbox's one user."""
    user = namedtuple("user", "pw_name pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell")
    group = namedtuple("group", "gr_name gr_passwd gr_gid gr_mem")
    for name, prefix, by_number, entry in [
        ("pwd", "getpw", "uid", user("user", "x", USER_ID, USER_ID, "", "/home/user", "/bin/bash")),
        ("grp", "getgr", "gid", group("user", "x", USER_ID, [])),
    ]:
        module = sys.modules[name] = types.ModuleType(name)
        known = {"user": entry, USER_ID: entry}
        vars(module).update(dict.fromkeys([prefix + "nam", prefix + by_number], known.__getitem__))
        vars(module)[prefix + "all"] = [entry].copy


def absolute(path: Path, dir_fd: int | None = None) -> bytes:
    directory = os.getcwdb() if dir_fd is None else _system.path_of(dir_fd)
    return os.path.join(directory, os.fsencode(path))


def about(path: Path, error: OSError) -> OSError:
    return OSError(error.errno, error.strerror, os.fspath(path))


def real_directory(path: Path) -> bytes:
    """The directory's absolute path without links, or the error that `chdir` would raise."""
    if not stat.S_ISDIR(os.stat(path).st_mode):
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), os.fspath(path))
    return os.path.realpath(os.fsencode(path))


def chdir(path: Path | int) -> None:
    _system.set_current_directory(real_directory(_system.path_of(path) if isinstance(path, int) else path))


def chmod(path: Path | int, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    if isinstance(path, int):
        path = _system.path_of(path)
    if not follow_symlinks and os.path.islink(absolute(path, dir_fd)):
        raise NotImplementedError("chmod: follow_symlinks unavailable on this platform")
    try:
        _system.set_mode(absolute(path, dir_fd), mode)
    except OSError as error:
        raise about(path, error) from None


def fchmod(fd: int, mode: int) -> None:
    chmod(fd, mode)


def dup(fd: int) -> int:
    return _system.duplicate(fd, -1)


def dup2(fd: int, fd2: int, inheritable: bool = True) -> int:
    return _system.duplicate(fd, fd2)


def uname() -> os.uname_result:
    return os.uname_result(("Linux", "sandbox", "6.1.0", "#1", "x86_64"))


def select_by_polling(
    readers: Sequence[Any], writers: Sequence[Any], _errors: Sequence[Any], timeout: float | None = None, /
) -> tuple[list[Any], list[Any], list[Any]]:
    def number(file: Any) -> int:
        return file if isinstance(file, int) else int(file.fileno())

    poll = select.poll()
    for files, event in (readers, select.POLLIN), (writers, select.POLLOUT):
        for file in files:
            poll.register(file, event)
    ready = poll.poll(None if timeout is None else timeout * 1000)
    readable = [file for file in readers if (number(file), select.POLLIN) in ready]
    writable = [file for file in writers if (number(file), select.POLLOUT) in ready]
    return readable, writable, []
