"""The host's model calls, through Hermes's own adapters for other protocols."""

import json
import os
import sys

import pytest
from support.environment import REPOSITORY, HermesEnvironment
from support.model import Json

RELAY = """
import json, sys
from skill_forge_hermes import relay
print(json.dumps(relay.relay_chat(*map(json.loads, sys.argv[1:]), 60)))
"""
TOOL = {
    "name": "terminal",
    "description": "Runs a command.",
    "parameters": {"type": "object", "properties": {}},
}
BODY = {
    "messages": [{"role": "system", "content": "Work."}, {"role": "user", "content": "List the files."}],
    "tools": [{"type": "function", "function": TOOL}],
}
USE = {"name": "terminal", "input": {"command": "ls"}}
EVENTS: list[Json] = [
    {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {"input_tokens": 11}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "1", **USE}},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}},
    {"type": "message_stop"},
]
MESSAGE = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in EVENTS)
CONVERSE = {
    "output": {"message": {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", **USE}}]}},
    "stopReason": "tool_use",
    "usage": {"inputTokens": 11, "outputTokens": 7, "totalTokens": 18},
}


def relay_request(environment: HermesEnvironment, **model: str) -> Json:
    environment.configure()
    environment.variables |= {
        "PYTHONPATH": f"{environment.variables['PYTHONPATH']}{os.pathsep}{REPOSITORY / 'integrations/hermes'}",
        "AWS_ENDPOINT_URL": environment.model.url.removesuffix("/v1"),
        "AWS_ACCESS_KEY_ID": "none",
        "AWS_SECRET_ACCESS_KEY": "none",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return dict(json.loads(environment.run(sys.executable, "-c", RELAY, json.dumps(model), json.dumps(BODY))))


@pytest.mark.parametrize(
    ("provider", "api_mode", "answer", "path"),
    [
        ("custom", "anthropic_messages", MESSAGE, "/messages"),
        ("bedrock", "bedrock_converse", CONVERSE, "/converse"),
    ],
)
def test_a_tool_call_is_normalized_to_chat_completions(
    environment: HermesEnvironment, provider: str, api_mode: str, answer: Json | str, path: str
) -> None:
    environment.model.fixed_response = (200, answer)
    reply = relay_request(
        environment, provider=provider, model="scripted", api_mode=api_mode, base_url=environment.model.url
    )
    assert reply["status"] == 200, reply
    (call,) = reply["body"]["choices"][0]["message"]["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == (
        "terminal",
        {"command": "ls"},
    )
    assert reply["body"]["usage"] == {"prompt_tokens": 11, "completion_tokens": 7}
    assert environment.model.requests[-1].path.endswith(path)


def test_a_provider_error_keeps_its_status_and_causes_no_fallback(environment: HermesEnvironment) -> None:
    environment.model.fixed_response = (402, {"error": {"message": "No credit for key sesame-1234."}})
    reply = relay_request(
        environment, provider="custom", model="chosen", base_url=environment.model.url, api_key="sesame-1234"
    )
    assert reply["status"] == 402 and "No credit for key [key]" in reply["body"]["error"]["message"]
    assert [request.body["model"] for request in environment.model.requests] == ["chosen"]
