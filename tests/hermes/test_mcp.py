"""`skill-forge mcp`, through the official Python client."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client, StdioServerParameters
from support.environment import BINARY, VENV_BIN, HermesEnvironment, format_skill
from support.model import MULTI_STEP_SCRIPT, PROMPT, Json


def run_with_client(
    environment: HermesEnvironment, flags: list[str], use: Callable[[Any], Awaitable[None]]
) -> None:
    variables = {**environment.variables, "SF_BASE_URL": environment.model.url, "SF_MODEL": "scripted"}
    server = StdioServerParameters(
        command=str(BINARY), args=["mcp", *flags], env=variables, cwd=environment.work
    )

    async def session() -> None:
        async with Client(server) as client:
            await use(client)

    asyncio.run(session())


async def call(client: Any, tool: str, **arguments: Any) -> Json:
    result = await client.call_tool(tool, arguments)
    assert result.is_error == ("error" in result.structured_content)
    return dict(result.structured_content)


def write_claude_code_transcript(environment: HermesEnvironment) -> None:
    """Writes the files and the transcript that Claude Code would, up to its `forge_skill` call."""
    messages: list[Json] = [{"role": "user", "content": PROMPT}]
    for number, (_, arguments) in enumerate(MULTI_STEP_SCRIPT):
        output = environment.run("bash", "-c", arguments["command"])
        use = {"type": "tool_use", "id": str(number), "name": "Bash", "input": arguments}
        result = {"type": "tool_result", "tool_use_id": str(number), "content": output}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    forge = {"type": "tool_use", "id": "f", "name": "mcp__skill-forge__forge_skill", "input": {}}
    messages += [
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": "Make a skill of that."},
        {"role": "assistant", "content": [forge]},
    ]
    for name, directory in [("here", environment.work), ("later-but-elsewhere", environment.home)]:
        records = (
            {"type": entry["role"], "sessionId": name, "cwd": str(directory), "message": entry}
            for entry in messages
        )
        environment.write(
            environment.home / f".claude/projects/{name}/{name}.jsonl",
            "\n".join(map(json.dumps, records)),
        )


def test_an_agent_forges_from_its_session_and_the_skill_is_exported(environment: HermesEnvironment) -> None:
    write_claude_code_transcript(environment)
    copy = environment.home / ".claude/skills/add-numbers"

    async def forge(client: Any) -> None:
        tools = (await client.list_tools()).tools
        assert sorted(tool.name for tool in tools) == ["find_skills", "forge_skill", "forge_status"]
        assert await call(client, "find_skills", query=PROMPT) == {"skills": []}
        assert "not a valid skill name" in (await call(client, "forge_skill", name="Bad name"))["error"]
        assert "cannot read" in (await call(client, "forge_skill", name="a", transcript="gone"))["error"]

        assert (await call(client, "forge_skill", name="add-numbers", wait_seconds=0))["state"] == "running"
        status = await call(client, "forge_status", wait_seconds=300)
        assert status["forges"][0].get("verdict") == "kept", status
        assert [skill["standing"] for skill in status["skills"]] == ["proven"]
        (match,) = (await call(client, "find_skills", query=PROMPT))["skills"]
        assert f"bash {environment.skills}/forged/add-numbers/scripts/run.sh" in match["instructions"]

    run_with_client(environment, ["--agent", "claude-code"], forge)
    environment.run(VENV_BIN / "agentskills", "validate", copy)
    environment.write(environment.work / "numbers.txt", "40\n2\n")
    environment.run(
        "bash", "-c", next(line for line in (copy / "SKILL.md").open() if line.startswith("bash "))
    )
    assert (environment.work / "sum.txt").read_text() == "42\n"

    async def request_status(client: Any) -> None:
        await call(client, "forge_status")

    user_skill = environment.home / ".agents/skills/add-numbers/SKILL.md"
    environment.write(user_skill, format_skill("add-numbers", "The user's own."))
    run_with_client(environment, ["--agent", "codex"], request_status)
    assert "The user's own" in user_skill.read_text()

    environment.run(BINARY, "retire", "add-numbers")
    run_with_client(environment, ["--agent", "claude-code"], request_status)
    assert not copy.exists()
