"""The agent continues when the host crashes, hangs or is missing."""

import json
import os
import signal

from support.environment import BINARY, Chat, HermesEnvironment, format_skill
from support.model import PROMPT

WARNING = "Hermes carries on"


def test_a_host_that_is_killed_mid_task_is_restarted_and_loses_nothing(
    environment: HermesEnvironment,
) -> None:
    model = environment.model
    environment.install()
    chat = Chat(environment)

    def kill_host_if(condition: bool) -> None:
        if condition:
            model.on_request = lambda _: None
            os.kill(chat.list_host_pids()[0], signal.SIGKILL)

    model.on_request = lambda request: kill_host_if(len(request.results) == 2)
    chat.send_message(PROMPT)
    assert (environment.work / "sum.txt").read_text() == "316\n"
    chat.wait_for_output(WARNING)

    model.on_request = lambda request: kill_host_if(request.is_replay)
    chat.run_command("/forge add-numbers", "Forging")
    chat.wait_until(lambda: model.list_replay_requests() and not chat.list_host_pids())
    chat.wait_until(
        lambda: "cut off" in chat.run_command("/forge-status", "No forged skills|being restarted")
    )
    chat.run_command("/forge add-numbers", "Forging")
    assert "KEPT add-numbers" in chat.wait_for_verdict()
    events = [json.loads(line) for line in environment.read_session_records()[0].splitlines()]
    assert [event["hook"] for event in events].count("post_tool_call") == 4

    (stopped_pid,) = chat.list_host_pids()
    os.kill(stopped_pid, signal.SIGSTOP)
    chat.send_message("Hello.")
    chat.wait_until(lambda: stopped_pid not in chat.list_host_pids())
    assert chat.read_output().count(WARNING) == 1


def test_without_a_host_the_turn_continues_and_writes_are_spooled(environment: HermesEnvironment) -> None:
    model, link = environment.model, environment.root / "skill-forge"
    environment.install()
    manifest = environment.hermes_home / "plugins/skill-forge/host.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "command": str(link)}))
    draft = {"action": "create", "name": "careful", "content": format_skill("careful", "Work with care.")}
    patch = {"action": "patch", "name": "careful", "old_string": "Take care", "new_string": "Go slowly"}
    model.scripts["Hello"] = [("skill_manage", draft), ("skill_manage", patch)]
    chat = Chat(environment)
    chat.send_message(PROMPT)
    chat.send_message("Hello.")
    assert (environment.work / "sum.txt").read_text() == "316\n"
    assert "cannot be started" in chat.wait_for_output(WARNING) and chat.read_output().count(WARNING) == 1
    assert environment.list_installed_skills() == []
    chat.exit()

    link.symlink_to(BINARY)
    chat = Chat(environment)
    chat.run_command("/forge-accept careful", "is installed")
    assert "Go slowly" in (environment.skills / "forged/careful/SKILL.md").read_text()
