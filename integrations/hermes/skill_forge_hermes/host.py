"""The JSON-RPC client of one `skill-forge serve` process. Every wait for a reply has a timeout."""

import contextlib
import itertools
import json
import os
import queue
import shutil
import subprocess
import sysconfig
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]

# Durations are in seconds. After each interval without a reply, the client pings the host.
REPLY_POLL_INTERVAL = 0.25
PING_TIMEOUT = 1.0
# A host that has not answered a ping for this long is killed.
KILL_TIMEOUT = 10.0
MAX_BACKOFF = 60.0
# Limits the events that are queued while the host is not running.
MAX_QUEUED_EVENTS = 2000


@dataclass
class Request:
    line: bytes
    session: str
    # An event is resent to a restarted host only once, because it may have caused the crash.
    attempts_left: int
    done: threading.Event = field(default_factory=threading.Event)
    result: Json | None = None


class Host:
    def __init__(self, hermes_home: Path, dispatch: Callable[[str, Json], Any]) -> None:
        """`dispatch` handles each request from the host on a new thread."""
        self.hermes_home = hermes_home
        self.log = hermes_home / "logs" / "skill-forge.log"
        # Cleared when it is reported to the user.
        self.last_error: str | None = None
        self._dispatch = dispatch
        self._lock = threading.Lock()
        self._ids = itertools.count(1)
        self._pending: dict[int, Request] = {}
        # The sessions with an overdue reply. Their later requests do not block until it arrives.
        self._stalled_sessions: set[str] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._outbox: queue.SimpleQueue[bytes | threading.Event | None] = queue.SimpleQueue()
        self._next_start = 0.0
        self._backoff = 0.0

    def send_event(self, method: str, params: Json, session: str) -> None:
        """Sends an event without waiting."""
        self._send(method, params, session, max_attempts=2)

    def send_request(
        self, method: str, params: Json, session: str, timeout: float, is_event: bool = False
    ) -> Json | None:
        """Returns the host's result, or None if there is none within `timeout` seconds."""
        if session in self._stalled_sessions:
            if is_event:
                self.send_event(method, params, session)
            return None
        deadline = time.monotonic() + timeout
        request = self._send(method, params, session, max_attempts=2 if is_event else 1)
        if self._process is None:
            return request.result
        done = request.done
        while not done.wait(REPLY_POLL_INTERVAL):
            if time.monotonic() >= deadline or not self._is_responsive():
                with self._lock:
                    if not done.is_set():
                        self._stalled_sessions.add(session)
                        self.last_error = self.last_error or "was too slow to answer"
                break
        return request.result

    def reset_backoff(self) -> None:
        """Allows an immediate restart of a host that is in exponential backoff."""
        self._next_start = 0.0

    def flush(self) -> None:
        """Waits until queued messages are written to the pipe, because `hermes -z` exits without any clean-up."""
        if self._process is not None and not self._stalled_sessions:
            written = threading.Event()
            self._outbox.put(written)
            written.wait(REPLY_POLL_INTERVAL)

    def _is_responsive(self) -> bool:
        process, ping = self._process, self._send("ping", {}, "", max_attempts=1)
        if ping.done.wait(PING_TIMEOUT):
            return ping.result is not None

        def kill_if_hung() -> None:
            if not ping.done.wait(KILL_TIMEOUT) and process is not None:
                process.kill()

        _start_thread(kill_if_hung)
        return False

    def _send(self, method: str, params: Json, session: str, max_attempts: int) -> Request:
        number = next(self._ids)
        request = Request(
            _encode_message({"id": number, "method": method, "params": params}), session, max_attempts
        )
        with self._lock:
            if self._process is None and time.monotonic() >= self._next_start:
                self._start_process()
            if self._process is not None:
                self._enqueue(number, request)
            elif max_attempts > 1 and len(self._pending) < MAX_QUEUED_EVENTS:
                self._pending[number] = request
            else:
                request.done.set()
        return request

    def _enqueue(self, number: int, request: Request) -> None:
        request.attempts_left -= 1
        self._pending[number] = request
        self._outbox.put(request.line)

    def _start_process(self) -> None:
        try:
            command, variables = _find_installation()
            self.log.parent.mkdir(parents=True, exist_ok=True)
            with self.log.open("ab") as log:
                process = subprocess.Popen(
                    [command, "serve"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**variables, **os.environ, "HERMES_HOME": str(self.hermes_home)},
                    # Ctrl-C in the chat is meant for Hermes.
                    start_new_session=True,
                )
        except (OSError, ValueError, KeyError) as error:
            self.last_error = f"cannot be started ({error}); `skill-forge install hermes` repairs that"
            self._back_off()
            return
        self._process, self._outbox = process, queue.SimpleQueue()
        _start_thread(_write_messages, process.stdin, self._outbox)
        _start_thread(self._read_messages, process, self._outbox)
        for number, request in list(self._pending.items()):
            self._enqueue(number, request)

    def _back_off(self) -> None:
        self._next_start = time.monotonic() + self._backoff
        self._backoff = min(2 * self._backoff + 1, MAX_BACKOFF)

    def _read_messages(self, process: "subprocess.Popen[bytes]", outbox: "queue.SimpleQueue[Any]") -> None:
        started = time.monotonic()
        # A line that is not JSON was truncated when the host exited, or comes from another program.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            for line in process.stdout or ():
                message = json.loads(line)
                if "method" in message:
                    _start_thread(self._handle_request, message, outbox)
                else:
                    self._handle_reply(message)
        process.kill()
        process.wait()
        outbox.put(None)
        with self._lock:
            self._process, self.last_error = None, "stopped, and is being restarted"
            if time.monotonic() - started > MAX_BACKOFF:
                self._backoff = 0.0
            self._back_off()
            self._stalled_sessions.clear()
            for request in self._pending.values():
                request.done.set()
            self._pending = {
                number: request for number, request in self._pending.items() if request.attempts_left
            }

    def _handle_reply(self, reply: Json) -> None:
        with self._lock:
            request = self._pending.pop(reply["id"])
            request.result = reply.get("result")
            if "error" in reply:
                self.last_error = f"failed: {reply['error']['message']}"
            if not any(other.session == request.session for other in self._pending.values()):
                self._stalled_sessions.discard(request.session)
            request.done.set()

    def _handle_request(self, request: Json, outbox: "queue.SimpleQueue[Any]") -> None:
        try:
            reply = {"result": self._dispatch(request["method"], request["params"])}
        except Exception as error:  # noqa: BLE001 (the host is waiting for a reply)
            reply = {"error": {"code": -32000, "message": f"{type(error).__name__}: {error}"}}
        outbox.put(_encode_message({"id": request["id"], **reply}))


def _find_installation() -> tuple[str, dict[str, str]]:
    """Returns the binary and its environment from host.json, or else the binary that the wheel installed."""
    manifest_path = Path(__file__).with_name("host.json")
    if manifest_path.exists():
        installed = json.loads(manifest_path.read_bytes())
        return installed["command"], installed["variables"]
    bundled = shutil.which("skill-forge", path=sysconfig.get_path("scripts"))
    return bundled or "skill-forge", {}


def _encode_message(message: Json) -> bytes:
    # A lone surrogate, which a model can write, is not valid in UTF-8.
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, default=str)
    return text.encode(errors="replace") + b"\n"


def _write_messages(pipe: IO[bytes], outbox: "queue.SimpleQueue[bytes | threading.Event | None]") -> None:
    with contextlib.suppress(OSError), pipe:
        while (item := outbox.get()) is not None:
            if isinstance(item, bytes):
                pipe.write(item)
                pipe.flush()
            else:
                item.set()


def _start_thread(target: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=target, args=arguments, name="skill-forge", daemon=True).start()
