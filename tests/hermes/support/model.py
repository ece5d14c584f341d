"""A scripted model on loopback. It serves chat completions and the Responses API, and records every request.

Titles, reviews, subagents and replays interleave, so each reply is chosen from the request alone.
"""

import json
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
# A tool's name and its arguments.
Call = tuple[str, Json]
Script = list[Call]

PROMPT = "Add up numbers.txt and write the total to sum.txt."
REQUEST_PATTERN = re.compile(r"Add up (\S+) and write the total to (\S+)\.")
NUMBERS = "11\n240\n7\n58\n"
CORRECT_COMMAND = "awk '{ total += $1 } END { print total }' numbers.txt > sum.txt"
PYTHON_COMMAND = "python3 -c \"print(sum(map(int, open('numbers.txt'))))\" > sum.txt"
REVIEW_PROMPT = "Review the conversation above"


def build_script(*commands: str) -> Script:
    return [("terminal", {"command": command}) for command in commands]


MULTI_STEP_SCRIPT = build_script("ls", "cat numbers.txt", CORRECT_COMMAND, "cat sum.txt")


@dataclass
class ModelRequest:
    """One request, normalized to the chat completions format."""

    path: str
    body: Json

    @property
    def messages(self) -> list[Json]:
        if "messages" in self.body:
            return list(self.body["messages"])
        roles = {"function_call": "assistant", "function_call_output": "tool"}
        items = (
            {
                "role": roles.get(item.get("type"), item.get("role")),
                "content": item.get("content") or item.get("output"),
            }
            for item in self.body["input"]
        )
        return [{"role": "system", "content": self.body.get("instructions", "")}, *items]

    @property
    def system(self) -> str:
        return _extract_text(self.messages[0])

    @property
    def is_replay(self) -> bool:
        """Whether skill-forge sent it, and not Hermes."""
        return self.system.startswith("You do tasks on a Linux computer")

    @property
    def turn(self) -> list[Json]:
        """The last user message and the messages after it."""
        messages = self.messages
        return messages[max(index for index, message in enumerate(messages) if message["role"] == "user") :]

    @property
    def prompt(self) -> str:
        return _extract_text(self.turn[0])

    @property
    def results(self) -> list[str]:
        return [_extract_text(message) for message in self.turn if message["role"] == "tool"]

    def contains(self, text: str) -> bool:
        return text in json.dumps(self.body)


class ScriptedModel:
    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        # Hermes's tool calls, keyed by a prefix of the user's message.
        self.scripts: dict[str, Script] = {}
        # A status, with a body or a stream of events, that overrides the scripts for every request.
        self.fixed_response: tuple[int, Json | str] | None = None
        # Called with each request before the reply.
        self.on_request: Callable[[ModelRequest], object] = lambda _: None
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def find_last_request(self, start: str) -> ModelRequest:
        """Returns Hermes's last request in the turn whose message began with `start`."""
        requests = (
            request
            for request in reversed(self.requests)
            if "tools" in request.body and not request.is_replay
        )
        return next(request for request in requests if request.prompt.startswith(start))

    def list_replay_requests(self) -> list[ModelRequest]:
        return [request for request in self.requests if request.is_replay]

    def reply(self, request: ModelRequest) -> Call | str:
        self.requests.append(request)
        self.on_request(request)
        if "tools" not in request.body:
            return "{}"
        script, call_count = self._select_script(request), len(request.results)
        return script[call_count] if call_count < len(script) else "Done."

    def _select_script(self, request: ModelRequest) -> Script:
        scripts = [script for start, script in self.scripts.items() if request.prompt.startswith(start)]
        if scripts and not request.is_replay:
            return scripts[-1]
        task = request.prompt.split("<skill")[0]
        if "Work the result out with commands" in task:
            return _adapt_script(build_script(PYTHON_COMMAND), task)
        if "numbers.txt" not in task and not REQUEST_PATTERN.search(task):
            return []
        # A skill that is anywhere in the conversation is followed.
        user_text = "\n".join(
            _extract_text(message) for message in request.messages if message["role"] == "user"
        )
        commands = [
            line for line in user_text.splitlines() if line.startswith("bash ") and "/scripts/" in line
        ]
        return _adapt_script(build_script(commands[-1]) if commands else MULTI_STEP_SCRIPT, task)


def _adapt_script(script: Script, task: str) -> Script:
    """Replaces the file names of `PROMPT` with those in `task`."""
    match = REQUEST_PATTERN.search(task)
    if not match:
        return script
    names = dict(zip(["numbers.txt", "sum.txt"], match.groups(), strict=True))
    commands = (arguments["command"] for _, arguments in script)
    return build_script(*(re.sub("|".join(names), lambda name: names[name[0]], text) for text in commands))


class _Server(ThreadingHTTPServer):
    model: ScriptedModel
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        is_models_path = self.path == "/v1/models"
        self._send(
            200 if is_models_path else 404, "application/json", json.dumps({"data": [{"id": "scripted"}]})
        )

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if fixed_response := self.server.model.fixed_response:
            self.server.model.requests.append(ModelRequest(self.path, body))
            status, answer = fixed_response
            if isinstance(answer, str):
                return self._send(status, "text/event-stream", answer)
            return self._send(status, "application/json", json.dumps(answer))
        if not self.path.endswith(("/chat/completions", "/responses")):
            return self._send(404, "application/json", "{}")
        request = ModelRequest(self.path, body)
        reply = self.server.model.reply(request)
        if self.path.endswith("/responses"):
            return self._stream(_build_response_events(request, reply))
        message: Json = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
        if not isinstance(reply, str):
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            message["tool_calls"] = [
                {"index": 0, "id": _format_call_id(request), "type": "function", "function": function}
            ]
        usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 20}
        choice = {"index": 0, "finish_reason": "stop" if isinstance(reply, str) else "tool_calls"}
        completion = {"id": "scripted", "model": "scripted", "created": 0, "usage": usage}
        if body.get("stream"):
            return self._stream(iter([{**completion, "choices": [{**choice, "delta": message}]}]))
        self._send(
            200, "application/json", json.dumps({**completion, "choices": [{**choice, "message": message}]})
        )

    def _stream(self, events: Iterator[Json]) -> None:
        lines = [*map(json.dumps, events), "[DONE]"]
        self._send(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))

    def _send(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _build_response_events(request: ModelRequest, reply: Call | str) -> Iterator[Json]:
    item: Json
    if isinstance(reply, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    else:
        item = {
            "type": "function_call",
            "call_id": _format_call_id(request),
            "name": reply[0],
            "arguments": json.dumps(reply[1]),
        }
    yield {
        "type": "response.output_item.done",
        "item": {**item, "id": _format_call_id(request), "status": "completed"},
    }
    usage = {"input_tokens": len(json.dumps(request.body)) // 4, "output_tokens": 20}
    yield {
        "type": "response.completed",
        "response": {"id": "scripted", "status": "completed", "usage": usage},
    }


def _format_call_id(request: ModelRequest) -> str:
    return f"call_{len(request.messages)}"


def _extract_text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
