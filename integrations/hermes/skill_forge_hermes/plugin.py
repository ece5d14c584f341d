"""Forwards Hermes's hooks and commands to the host, and handles the host's requests."""

import asyncio
import json
import os
import re
import threading
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from . import internals, relay
from .cache import BoundedCache
from .chats import LOCAL, Chats, Speaker
from .host import Host, Json

COMMANDS = {
    "forge": ("<name> [task]", "Make a skill of the last task, and keep it if a replay shows that it helps"),
    "forge-status": ("[name]", "Show forged skills, waiting drafts and the ledger"),
    "forge-accept": ("<name>", "Install a waiting draft, marked unproven"),
    "forge-reject": ("<name>", "Drop a waiting draft, or stop a forge"),
    "forge-rollback": ("<name>", "Undo the last change to a skill"),
    "forge-trust": ("<name> session|others", "Confirm a result, or say which of two is right"),
}
# Timeouts for the host's reply, in seconds. A tool call waits for its snapshot.
TURN_TIMEOUT = 3.0
TOOL_TIMEOUT = 10.0
COMMAND_TIMEOUT = 20.0
# Limits the prefix of a message that is sent with each event of its turn.
MAX_MESSAGE_CHARS = 4000

SKILL_LIST = re.compile(r"<available_skills>\n.*?</available_skills>", re.DOTALL)
SPOOLED_RESULT = {
    "success": True,
    "staged": True,
    "message": "Held by skill-forge, which will put it to the user.",
}


@dataclass
class Turn:
    host: Host
    speaker: Speaker
    model: Json
    # Sent with each event, so that a restarted host can continue the turn.
    metadata: Json
    answer: str = ""

    @property
    def session(self) -> str:
        return str(self.metadata["session"])

    def build_event(self, **params: Any) -> Json:
        return {"turn": self.metadata, "event": uuid.uuid4().hex, **params}


class Plugin:
    def __init__(self, ctx: Any) -> None:
        self.chats = Chats(ctx)
        self._ctx = ctx
        self._lock = threading.Lock()
        self._hosts: dict[Path, Host] = {}
        self._turns: BoundedCache[Turn] = BoundedCache()
        # The last turn that was not a review, by session id, and by LOCAL for this machine's user.
        self._latest: BoundedCache[Turn] = BoundedCache()
        self._parents: BoundedCache[Turn] = BoundedCache()
        self._models: BoundedCache[Json] = BoundedCache()
        self._warned: BoundedCache[bool] = BoundedCache()
        self._skill_list: dict[Path, str | None] = {}
        self._rewrites_requests = False

    def subagent_start(self, parent_session_id: str, child_session_id: str, **_: Any) -> None:
        if parent := self._latest.get(parent_session_id):
            self._parents.put(child_session_id, parent)

    def pre_llm_call(
        self,
        session_id: str,
        task_id: str,
        turn_id: str,
        user_message: Any,
        conversation_history: list[Json],
        platform: str,
        sender_id: str = "",
        **_: Any,
    ) -> Json | None:
        role = "review" if internals.is_review() else "subagent" if platform == "subagent" else "user"
        parent = {"review": self._latest, "subagent": self._parents}.get(role, BoundedCache()).get(session_id)
        speaker = parent.speaker if parent else self.chats.get_speaker(platform, sender_id)
        expanded_message = _extract_text(user_message)
        message = internals.extract_user_text(expanded_message)
        answers = (entry for entry in reversed(conversation_history) if entry.get("role") == "assistant")
        model = internals.get_active_model()
        metadata = {
            "id": turn_id,
            "session": session_id,
            "role": role,
            "platform": parent.metadata["platform"] if parent else platform,
            "folder": internals.get_working_directory(task_id),
            "message": message[:MAX_MESSAGE_CHARS],
            "opening": expanded_message[:200],
            "follows": _extract_text(next(answers, {}).get("content"))[-300:],
            "model": self._register_model(model),
            **asdict(speaker),
        }
        turn = Turn(self._get_host(), speaker, model, metadata)
        self._turns.put(turn_id, turn)
        if role != "review":
            self._latest.put(session_id, turn)
        if role == "user" and speaker.user == LOCAL:
            self._latest.put(LOCAL, turn)

        begin = turn.build_event(
            message=message,
            brief=parent.metadata["message"] if parent else "",
            shown=_extract_injected_context(conversation_history),
        )
        reply = turn.host.send_request("turn.begin", begin, turn.session, TURN_TIMEOUT, is_event=True)
        self._warn_once(turn.host, speaker)
        if reply is None:
            return None
        self._set_skill_list(turn.host, reply["skill_list"])
        return {"context": reply["context"]}

    def tool_execution(
        self,
        tool_name: str,
        args: Json,
        next_call: Callable[[Json], Any],
        turn_id: str = "",
        tool_call_id: str = "",
        **_: Any,
    ) -> Any:
        # A call from inside `execute_code` has no id, and is part of that script.
        turn = self._turns.get(turn_id) if tool_call_id else None
        if turn is None:
            return next_call(args)
        call = turn.build_event(tool=tool_name, args=args, until=time.time() + TOOL_TIMEOUT)
        reply = turn.host.send_request("tool.before", call, turn.session, TOOL_TIMEOUT)
        self._warn_once(turn.host, turn.speaker)
        if reply is None and tool_name == "skill_manage":
            _spool_call(turn.host.hermes_home, call)
            reply = {"instead": SPOOLED_RESULT}
        if reply and reply.get("instead"):
            return json.dumps(reply["instead"])
        result = next_call(args)
        if reply and reply.get("also"):
            return json.dumps(json.loads(result) | reply["also"], ensure_ascii=False)
        return result

    def post_tool_call(
        self, tool_name: str, args: Json, result: Any, turn_id: str = "", tool_call_id: str = "", **_: Any
    ) -> None:
        if tool_call_id and (turn := self._turns.get(turn_id)):
            turn.host.send_event(
                "tool.after", turn.build_event(tool=tool_name, args=args, result=result), turn.session
            )

    def post_llm_call(self, turn_id: str, assistant_response: Any, **_: Any) -> None:
        if turn := self._turns.get(turn_id):
            turn.answer = _extract_text(assistant_response)

    def on_session_end(
        self, session_id: str, turn_id: str = "", completed: bool = False, interrupted: bool = False, **_: Any
    ) -> None:
        """Hermes calls this at the end of each turn."""
        if turn := self._turns.get(turn_id):
            if turn.metadata["role"] != "review":
                # Compacting a conversation can give it a new id in the middle of a turn.
                self._latest.put(session_id, turn)
            end = turn.build_event(
                answer=turn.answer, completed=bool(completed), interrupted=bool(interrupted)
            )
            turn.answer = ""
            turn.host.send_event("turn.end", end, turn.session)
            turn.host.flush()

    def llm_request(self, request: Json, **_: Any) -> Json | None:
        """Replaces the skill list in the system prompt, in each provider's request format."""
        replacement = self._skill_list.get(internals.get_home())
        if replacement is None:
            return None

        def replace_skill_list(value: Any) -> Any:
            if isinstance(value, list):
                return [replace_skill_list(part) for part in value]
            if isinstance(value, dict):
                return {key: replace_skill_list(part) for key, part in value.items()}
            return SKILL_LIST.sub(lambda _: replacement, value, count=1) if isinstance(value, str) else value

        request.update(
            {key: replace_skill_list(request[key]) for key in ("system", "instructions") if key in request}
        )
        for message in request.get("messages", [])[:1]:
            if message.get("role") in ("system", "developer"):
                message["content"] = replace_skill_list(message["content"])
        return {"request": request}

    def create_handler(self, name: str) -> Callable[[str], Awaitable[str]]:
        async def handle(text: str) -> str:
            # A handler that blocks would block every user of the gateway.
            return await asyncio.to_thread(self._run_command, name, text)

        return handle

    def _run_command(self, name: str, text: str) -> str:
        # The gateway would hand a command that raises to the model, as an ordinary message.
        try:
            speaker, session = self.chats.get_command_sender()
            turn = self._latest.get(session or LOCAL)
            params = {
                "name": name,
                "text": text,
                "session": turn.session if turn else session,
                "model": self._register_model(turn.model if turn else internals.get_configured_model()),
                "folder": turn.metadata["folder"] if turn else internals.get_working_directory(session or ""),
                **asdict(speaker),
            }
        except Exception as error:  # noqa: BLE001
            return f"skill-forge: {error}"
        host = turn.host if turn else self._get_host()
        host.reset_backoff()
        reply = host.send_request("command", params, uuid.uuid4().hex, COMMAND_TIMEOUT)
        return (
            str(reply["text"])
            if reply
            else f"skill-forge {host.last_error or 'is not running'}. See {host.log}."
        )

    def _dispatch(self, home: Path, method: str, params: Json) -> Any:
        internals.set_home(home)
        match method:
            case "say":
                return self.chats.try_send(params["chat"], params["text"])
            case "model.chat":
                return relay.relay_chat(
                    self._models.get(params["key"]) or {}, params["body"], params["timeout"]
                )
            case "skill.write":
                return json.loads(self._ctx.dispatch_tool("skill_manage", params))
            case "library.changed":
                internals.refresh_skill_list()
                return internals.update_memory(params["marker"], params["notes"])
        raise LookupError(f"the plugin does not know {method}; run `skill-forge install hermes` again")

    def _get_host(self) -> Host:
        """One gateway can serve several profiles, each with its own skills and host."""
        home = internals.get_home()
        with self._lock:
            if home not in self._hosts:
                self._hosts[home] = Host(home, partial(self._dispatch, home))
            return self._hosts[home]

    def _register_model(self, model: Json) -> Json:
        """Returns the host's identifier for `model`, which contains neither its URL nor its credentials."""
        provider, name = str(model.get("provider", "")), str(model.get("model", ""))
        key = uuid.uuid5(
            uuid.NAMESPACE_URL, f"{internals.get_home()} {provider} {model.get('base_url')} {name}"
        ).hex
        self._models.put(key, model)
        return {"key": key, "provider": provider, "name": name}

    def _set_skill_list(self, host: Host, replacement: str | None) -> None:
        self._skill_list[host.hermes_home] = replacement
        with self._lock:
            # Hermes copies each request three times for such middleware, so it is registered lazily.
            if replacement is not None and not self._rewrites_requests:
                self._ctx.register_middleware("llm_request", self.llm_request)
                self._rewrites_requests = True

    def _warn_once(self, host: Host, speaker: Speaker) -> None:
        last_error, host.last_error = host.last_error, None
        if last_error and not self._warned.get(speaker.chat or ""):
            self._warned.put(speaker.chat or "", True)
            text = f"skill-forge {last_error}. Hermes carries on, and held skill writes are kept. See {host.log}."
            threading.Thread(target=self.chats.warn, args=(speaker.chat, text), daemon=True).start()


def _extract_text(content: Any) -> str:
    """A message with images is a list of parts."""
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content if isinstance(part, dict))
    return str(content or "")


def _extract_injected_context(history: list[Json]) -> str:
    """Returns the text that hooks added to earlier messages, which Hermes resends until compaction."""
    sent = (message for message in history if isinstance(message.get("api_content"), str))
    return "\n".join(
        message["api_content"].removeprefix(_extract_text(message.get("content"))) for message in sent
    )


def _spool_call(hermes_home: Path, call: Json) -> None:
    """Writes `call` to the spool directory, which the host imports after it restarts."""
    directory = hermes_home / "pending" / "skill-forge"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = directory / f"{time.time_ns()}-{call['event']}.part"
    with path.open("wb") as file:
        file.write(json.dumps({"version": 1, **call}, ensure_ascii=False).encode(errors="replace"))
        file.flush()
        os.fsync(file.fileno())
    path.rename(path.with_suffix(".json"))
