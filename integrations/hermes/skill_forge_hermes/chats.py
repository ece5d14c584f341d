"""Identifies the sender of a turn or a command, and sends text to a chat without starting a turn."""

import asyncio
import os
import sys
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from . import internals
from .cache import BoundedCache

# The user id and the chat id of this machine's owner.
LOCAL = "local"
LOCAL_PLATFORMS = {"cli", "tui", "acp", "desktop"}
SEND_TIMEOUT = 30  # Seconds.
STDERR_FD = 2


@dataclass(frozen=True)
class Speaker:
    user: str | None = None
    chat: str | None = None


@dataclass(frozen=True)
class GatewayMessage:
    source: Any
    gateway: Any
    session_store: Any
    loop: asyncio.AbstractEventLoop


class Chats:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._routes: BoundedCache[GatewayMessage] = BoundedCache()
        self._current: ContextVar[GatewayMessage | None] = ContextVar("skill_forge_message", default=None)
        self._is_gateway = False

    def pre_gateway_dispatch(self, event: Any, gateway: Any, session_store: Any, **_: Any) -> None:
        """Also fires for unauthorised senders, so it only records the route."""
        self._is_gateway = True
        message = GatewayMessage(event.source, gateway, session_store, asyncio.get_running_loop())
        self._current.set(message)
        self._routes.put(str(_get_sender(event.source).chat), message)

    def get_speaker(self, platform: str, sender_id: str) -> Speaker:
        """Returns the sender of the current turn."""
        if platform in LOCAL_PLATFORMS:
            return Speaker(LOCAL, LOCAL)
        user = sender_id or internals.get_session_variable("USER_ID")
        if not user or platform in ("curator", "cron"):
            # The turn is unattended, so its notices go to the next speaker.
            return Speaker()
        chat, thread = (internals.get_session_variable(name) for name in ("CHAT_ID", "THREAD_ID"))
        return _build_speaker(platform, user, chat, thread)

    def get_command_sender(self) -> tuple[Speaker, str | None]:
        """Returns the sender of the current slash command, and their session id if Hermes provides it."""
        if (message := self._current.get()) is not None:
            session = message.session_store.get_or_create_session(message.source)
            return _get_sender(message.source), session.session_id
        if self._is_gateway:
            raise LookupError("it cannot tell who sent this command")
        return Speaker(LOCAL, LOCAL), internals.get_interactive_session(self._ctx)

    def try_send(self, chat: str | None, text: str) -> bool:
        """Returns whether `text` reached `chat`. Blocks, so it must not run on the gateway's event loop."""
        if chat == LOCAL and internals.get_interactive_session(self._ctx):
            print(text, flush=True)
            return True
        if chat == LOCAL and os.isatty(STDERR_FD):
            _print_error(text)
            return True
        message = self._routes.get(chat or "")
        if message is None:
            return False
        source = message.source
        thread = {"thread_id": source.thread_id} if source.thread_id else None
        sending = message.gateway._adapter_for_source(source).send(source.chat_id, text, metadata=thread)
        return bool(asyncio.run_coroutine_threadsafe(sending, message.loop).result(SEND_TIMEOUT).success)

    def warn(self, chat: str | None, text: str) -> None:
        """Sends `text`, or prints it to stderr, because no host is running to queue it."""
        if not self.try_send(chat, text):
            _print_error(text)


def _print_error(text: str) -> None:
    # `hermes -z` redirects sys.stderr to the null device.
    print(text, file=sys.__stderr__, flush=True)


def _get_sender(source: Any) -> Speaker:
    return _build_speaker(source.platform.value, source.user_id, source.chat_id, source.thread_id)


def _build_speaker(platform: str, user: str | None, chat: str, thread: str | None) -> Speaker:
    return Speaker(f"{platform}:{user or ''}", f"{platform}:{chat}:{thread or ''}")
