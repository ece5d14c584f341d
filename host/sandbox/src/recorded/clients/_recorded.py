"""Shared by the stub clients: looks up recorded responses, and appends outgoing requests to the outbox."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

ROOT = Path("/tmp/.recorded")
INDEX = json.loads((ROOT / "data/index.json").read_bytes())
ACCEPTED = b'{"ok": true}'


def report_gap(description: str) -> NoReturn:
    """Ends the program. The host reports this even if the command hides its errors."""
    with open(ROOT / "gaps", "a", encoding="utf-8") as gaps:
        print(" ".join(description.splitlines()), file=gaps)
    sys.exit(description)


def normalize_url(url: str) -> str:
    """Returns the canonical form of `url`, so that equivalent URLs compare equal."""
    parts = urlsplit(url if "://" in url else f"http://{url}")
    query = urlencode(sorted(parse_qsl(parts.query, keep_blank_values=True)))
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host}{unquote(parts.path).rstrip('/')}{'?' if query else ''}{query}"


def with_query(url: str, query: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def read_recording(file: str) -> bytes:
    return (ROOT / "data" / file).read_bytes()


def send(message: dict[str, Any]) -> bytes:
    with open(ROOT / "outbox", "a", encoding="utf-8") as outbox:
        print(json.dumps(message, ensure_ascii=False), file=outbox)
    return ACCEPTED


def parse_body(body: bytes) -> object:
    """Parses JSON and form bodies, so that their formatting does not affect comparison."""
    text = body.decode(errors="backslashreplace")
    try:
        return json.loads(text)
    except ValueError:
        is_form = re.match(r"[\w.%\[\]-]+=", text) and "\n" not in text
        return dict(parse_qsl(text, keep_blank_values=True)) if is_form else text.rstrip()


def request(method: str, url: str, body: bytes | None = None) -> bytes:
    method, url = method.upper(), normalize_url(url)
    if method not in ("GET", "HEAD"):
        return send({"method": method, "url": url, "body": parse_body(body or b"")})
    for page in INDEX.get("pages", []):
        if normalize_url(page["url"]) == url:
            return read_recording(page["file"]) if method == "GET" else b""
    report_gap(f"there is no recording of GET {url}")


def content_type(body: bytes) -> str:
    kinds = {b"{": "application/json", b"[": "application/json", b"<": "text/html"}
    return kinds.get(body.lstrip()[:1], "text/plain") + "; charset=utf-8"


def file_name(url: str) -> str:
    return urlsplit(url).path.rpartition("/")[2] or "index.html"


def write_output(body: bytes, path: str) -> None:
    if path == "-":
        sys.stdout.buffer.write(body)
    else:
        Path(path).write_bytes(body)
