"""Forges from a chat session, up to the verdict."""

import json

from support.environment import VENV_BIN, Chat, Hermes, HermesEnvironment
from support.model import CORRECT_COMMAND, MULTI_STEP_SCRIPT, PROMPT, build_script

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def test_a_forged_skill_finishes_the_task_in_one_call(environment: HermesEnvironment) -> None:
    model, memory = environment.model, environment.hermes_home / "memories/MEMORY.md"
    environment.install()
    environment.write(memory, "The user likes short answers.")
    environment.write(environment.state / "config.yaml", "publish: {team: {to: site, automatic: true}}")
    chat = Chat(environment)
    model.scripts["Where"] = build_script("mkdir -p q3 && mv numbers.txt q3 && cd q3")
    chat.send_message("Where we work is q3, so move there.")
    model.scripts[PROMPT] = build_script(f"export GITHUB_TOKEN={SECRET}") + MULTI_STEP_SCRIPT
    chat.send_message(PROMPT)
    del model.scripts[PROMPT]
    # A turn's outcome is logged after its last snapshot, and the forge depends on those snapshots.
    chat.wait_until(lambda: sum("outcome" in event for event in environment.read_usage()) == 2)
    environment.write(environment.work / "q3/numbers.txt", "1\n2\n")

    chat.run_command("/forge add-numbers", "Forging add-numbers from")
    output = chat.wait_for_verdict()
    assert "Estimate" in output and "KEPT add-numbers" in output, output
    skill = environment.skills / "forged/add-numbers"
    lifted = CORRECT_COMMAND.replace("numbers.txt", '"${input_file}"').replace("sum.txt", '"${output_file}"')
    assert lifted in (skill / "scripts/run.sh").read_text()
    published = environment.state / "site/.well-known/skills/add-numbers"
    assert (published / "scripts/run.sh").read_text() == (skill / "scripts/run.sh").read_text()
    assert "\nbash scripts/run.sh numbers.txt sum.txt\n" in (published / "SKILL.md").read_text()
    environment.run(VENV_BIN / "agentskills", "validate", published)
    chat.wait_for_output("Published add-numbers")
    environment.run(VENV_BIN / "agentskills", "validate", skill)
    assert memory.read_text().split("\n§\n") == [
        "The user likes short answers.",
        "Forged skills, proven by replay (use skill_view): add-numbers.",
    ]
    assert not any(request.contains(SECRET) for request in model.list_replay_requests())
    assert not any(
        SECRET.encode() in path.read_bytes() for path in environment.state.rglob("*") if path.is_file()
    )

    for _ in range(2):
        chat.send_message(PROMPT)
        assert len(model.find_last_request(PROMPT).results) == 1
    assert json.dumps(model.find_last_request(PROMPT).body).count("<skill name=") == 1, "it is offered once"
    assert (environment.work / "q3/sum.txt").read_text() == "3\n"
    chat.run_command("/forge-status", r"add-numbers: proven(.|\n)*add-numbers: saved")

    chat.run_command("/new now", "(?i)new session|fresh")
    model.scripts["Show"] = [("skill_view", {"name": "add-numbers"})]
    chat.send_message("Show it.")
    assert "- add-numbers:" in model.find_last_request("Show").system
    assert f"{skill}/scripts/run.sh" in json.loads(model.find_last_request("Show").results[0])["content"]
    chat.exit()

    environment.write(environment.work / "numbers.txt", "40\n2\n")
    Hermes(environment, "-z", PROMPT).process.wait()
    assert (
        len(model.find_last_request(PROMPT).messages) == 4
        and len(model.find_last_request(PROMPT).results) == 1
    )
    assert (environment.work / "sum.txt").read_text() == "42\n"


def test_the_user_resolves_a_dispute_and_only_hermes_calls_the_provider(
    environment: HermesEnvironment,
) -> None:
    model = environment.model
    provider = {"name": "responses", "base_url": model.url, "api_key": "none", "api_mode": "codex_responses"}
    choice = {"provider": "custom:responses", "default": "scripted", "context_length": 256000}
    environment.install(model=choice, custom_providers=[provider])
    chat = Chat(environment)
    chat.run_command("/forge add-numbers", "nothing has been done in this session")
    model.scripts[PROMPT] = build_script("ls", "head -n 1 numbers.txt > sum.txt")
    chat.send_message(PROMPT)

    question = chat.run_command("/forge add-numbers", "Which is right")
    assert 'expected "11", found "316"' in question
    chat.run_command("/forge-status", "Waiting to hear which result is right")
    chat.run_command("/forge-trust add-numbers others", "Going on")
    assert "KEPT add-numbers" in chat.wait_for_verdict()
    assert "head" not in (environment.skills / "forged/add-numbers/scripts/run.sh").read_text()
    assert {request.path for request in model.list_replay_requests()} == {"/v1/responses"}

    chat.run_command("/forge-rollback add-numbers", "is removed")
    assert environment.list_installed_skills() == []
    assert "add-numbers" not in (environment.hermes_home / "memories/MEMORY.md").read_text()
