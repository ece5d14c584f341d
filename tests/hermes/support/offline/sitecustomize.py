"""Keeps Hermes on loopback. It would otherwise look for updates and for lists of models."""

import sys
from typing import Any

LOOPBACK = {"127.0.0.1", "::1", "localhost", None}


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        raise OSError(f"the tests allow only loopback, and not {host}")


sys.addaudithook(refuse_other_hosts)
