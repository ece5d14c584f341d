"""A Hermes plugin for the tests. It adds a chat platform, `pipe`, and records the end of each turn."""

import asyncio
import json
import os
import sys
import threading
import time
import uuid
from typing import Any


def register(ctx: Any) -> None:
    ctx.register_hook("on_session_end", record_turn_end)
    if os.environ.get("PIPE_ALLOWED_USERS"):
        ctx.register_platform(
            "pipe", "Pipe", create_adapter, lambda: True, allowed_users_env="PIPE_ALLOWED_USERS"
        )


def record_event(**event: Any) -> None:
    with open(os.environ["PROBE_EVENTS"], "a") as events:
        events.write(json.dumps(event) + "\n")


def record_turn_end(platform: str = "", **_: Any) -> None:
    from tools.skill_provenance import is_background_review

    record_event(ended="review" if is_background_review() else platform)


def create_adapter(config: Any) -> Any:
    from gateway.config import Platform
    from gateway.platforms.base import BasePlatformAdapter, MessageEvent, SendResult

    class Pipe(BasePlatformAdapter):  # type: ignore[misc]
        async def connect(self, *, is_reconnect: bool = False) -> bool:
            threading.Thread(target=self.listen, args=(asyncio.get_running_loop(),), daemon=True).start()
            self._mark_connected()
            return True

        def listen(self, loop: asyncio.AbstractEventLoop) -> None:
            # A message that arrives during gateway startup is deferred, but is reported as answered.
            while self._message_handler.__self__._startup_restore_in_progress:
                time.sleep(0.05)
            record_event(connected=True)
            for user, text in map(json.loads, sys.stdin):
                source = self.build_source(chat_id=user, user_id=user, user_name=user)
                event = MessageEvent(text=text, source=source, message_id=uuid.uuid4().hex)
                asyncio.run_coroutine_threadsafe(self.handle_message(event), loop)

        async def send(self, chat_id: str, content: str, reply_to: Any = None, metadata: Any = None) -> Any:
            record_event(chat=chat_id, text=content)
            return SendResult(success=True, message_id=uuid.uuid4().hex)

        async def disconnect(self) -> None:
            self._mark_disconnected()

        async def get_chat_info(self, chat_id: str) -> dict[str, str]:
            return {"name": chat_id, "type": "dm"}

        async def on_processing_complete(self, event: Any, outcome: Any) -> None:
            record_event(answered=event.source.user_id)

    return Pipe(config, Platform("pipe"))
