"""The commonly used part of `requests`, answered from the recordings."""

from __future__ import annotations

import json as _json
import types
from collections.abc import Iterator
from functools import partialmethod
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import _recorded

if TYPE_CHECKING:
    from typing import Self

_ERRORS = "HTTPError ConnectionError Timeout ConnectTimeout ReadTimeout TooManyRedirects SSLError"
RequestException = type("RequestException", (OSError,), {})
exceptions = types.SimpleNamespace(
    RequestException=RequestException,
    JSONDecodeError=_json.JSONDecodeError,
    **{name: type(name, (RequestException,), {}) for name in _ERRORS.split()},
)


class Response:
    status_code, ok, reason, encoding = 200, True, "OK", "utf-8"

    def __init__(self, url: str, content: bytes) -> None:
        self.url, self.content, self.text = url, content, content.decode(errors="replace")
        self.headers = dict.fromkeys(("Content-Type", "content-type"), _recorded.content_type(content))
        self.links: dict[str, object] = {}

    def json(self) -> Any:
        return _json.loads(self.content)

    def raise_for_status(self) -> None:
        """Every recording is a success."""

    def iter_content(self, chunk_size: int = 1) -> Iterator[bytes]:
        return (self.content[at : at + chunk_size] for at in range(0, len(self.content), chunk_size))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """There is no connection to close."""

    def __getattr__(self, name: str) -> Any:
        return _report_missing("requests.Response", name)


class Session:
    def __init__(self) -> None:
        self.headers: dict[str, str] = {}

    def request(self, method: str, url: str, params: Any = None, data: Any = None, **more: Any) -> Response:
        if more.get("files"):
            _report_missing("requests", "files")
        url = _recorded.with_query(url, _encode(params).decode())
        sent = _encode(data) if more.get("json") is None else _json.dumps(more["json"]).encode()
        return Response(url, _recorded.request(method, url, sent))

    def _write(self, method: str, url: str, data: Any = None, **more: Any) -> Response:
        return self.request(method, url, data=data, **more)

    get, head = partialmethod(request, "GET"), partialmethod(request, "HEAD")
    post, put = partialmethod(_write, "POST"), partialmethod(_write, "PUT")
    patch, delete = partialmethod(_write, "PATCH"), partialmethod(_write, "DELETE")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """There is no connection to close."""

    def __getattr__(self, name: str) -> Any:
        return _report_missing("requests.Session", name)


def _encode(data: Any) -> bytes:
    data = data.read() if hasattr(data, "read") else data or b""
    if isinstance(data, dict):
        data = [(name, value) for name, value in data.items() if value is not None]
    if isinstance(data, (list, tuple)):
        data = urlencode(data, doseq=True)
    return data.encode() if isinstance(data, str) else bytes(data)


def _report_missing(owner: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    _recorded.report_gap(f"the stand-in for {owner} has no {name}")


def __getattr__(name: str) -> Any:
    if name in ("request", "get", "head", "post", "put", "patch", "delete"):
        return getattr(Session(), name)
    return vars(exceptions).get(name) or _report_missing("requests", name)
