"""Times Hermes's own dispatch of hooks, for the requests on stdin. It runs inside the benchmark's home."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hermes_cli.middleware import run_tool_execution_middleware
from hermes_cli.plugins import discover_plugins, invoke_hook
from tools.terminal_tool import terminal_tool

CALLS_PER_TURN = 4
TURNS_PER_SESSION = 10
# Far below a real model's latency. The host stores events and scans for new skills during these delays.
MODEL_SECONDS = 0.02
USER_SECONDS = 0.1
RESULT = json.dumps({"output": "north,2027-01-04,118.20\n" * 160, "exit_code": 0})

times: dict[str, list[float]] = defaultdict(list)


@contextmanager
def measure_time(stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[stage].append(1000 * (time.perf_counter() - start))


def run_turn(session: str, message: str, history: list[dict[str, Any]]) -> None:
    ids = {"session_id": session, "task_id": session, "turn_id": f"{session}:{len(history)}"}
    history.append({"role": "user", "content": message})
    with measure_time("turn"):
        hook_results = invoke_hook(
            "pre_llm_call", user_message=message, conversation_history=history, platform="cli", **ids
        )
    history[-1]["api_content"] = message + "".join(result["context"] for result in hook_results)
    for number in range(CALLS_PER_TURN):
        time.sleep(MODEL_SECONDS)
        args, call = {"command": f"head -n {number} numbers.txt"}, {"tool_call_id": str(number), **ids}
        with measure_time("tool call" if number else "first tool call, with snapshot"):
            run_tool_execution_middleware("terminal", args, lambda _: RESULT, **call)
            invoke_hook("post_tool_call", tool_name="terminal", args=args, result=RESULT, **call)
    time.sleep(MODEL_SECONDS)
    history.append({"role": "assistant", "content": "Done."})
    with measure_time("end"):
        invoke_hook("post_llm_call", assistant_response="Done.", **ids)
        invoke_hook("on_session_end", completed=True, platform="cli", **ids)
    times["turn"][-1] += times.pop("end")[0]
    time.sleep(USER_SECONDS)


def main() -> None:
    messages = json.load(sys.stdin)
    discover_plugins()
    # The first turn starts the host and builds the index.
    run_turn("warm-up", messages[0], [])
    time.sleep(2)
    times.clear()
    for start_index in range(0, len(messages), TURNS_PER_SESSION):
        history: list[dict[str, Any]] = []
        for message in messages[start_index : start_index + TURNS_PER_SESSION]:
            run_turn(f"session-{start_index}", message, history)
    for _ in range(20):
        with measure_time("for scale: Hermes running `true`"):
            terminal_tool("true")
    json.dump(times, sys.stdout)


if __name__ == "__main__":
    main()
