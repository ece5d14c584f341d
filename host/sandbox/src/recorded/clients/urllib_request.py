"""Installed as `urllib.request`: the real module, whose openers are answered from the recordings."""

import email
import importlib.machinery
import io
import sys
import urllib.response
from typing import Any

import _recorded

_real: Any = importlib.machinery.PathFinder.find_spec(__name__, list(urllib.__path__)[1:])
_real.loader.exec_module(sys.modules[__name__])
_Opener = globals()["OpenerDirector"]
_original_open = _Opener._open


def _open(opener: object, request: Any, data: object = None) -> object:
    if request.type not in ("http", "https"):
        return _original_open(opener, request, data)
    sent = request.data.read() if hasattr(request.data, "read") else request.data
    body = _recorded.request(request.get_method(), request.full_url, sent)
    headers = email.message_from_string(f"Content-Type: {_recorded.content_type(body)}\n")
    response = urllib.response.addinfourl(io.BytesIO(body), headers, request.full_url, 200)
    vars(response).update(msg="OK", reason="OK", getheader=headers.get, getheaders=headers.items)
    return response


_Opener._open = _open
