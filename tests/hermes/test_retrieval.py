"""Skills for turns, subagents and plans."""

import json
import os
import sys

from support.environment import BINARY, REPOSITORY, Chat, Hermes, HermesEnvironment

SKILLS = {
    "pdf-merge": "Merge several PDF files into one PDF document.",
    "sqlite-migrate": "Write and apply SQLite schema migrations.",
    "image-resize": "Resize and crop PNG and JPEG images.",
    "git-bisect": "Find the commit that broke a test with git bisect.",
    "tide-tables": "Read tide tables for a harbour.",
}
CHAIN = "<skill-capability-chain>"


def add_skills(environment: HermesEnvironment) -> None:
    for name, description in SKILLS.items():
        environment.add_skill(name, description)


def test_each_turn_subagent_and_step_is_offered_its_own_skills(environment: HermesEnvironment) -> None:
    model = environment.model
    add_skills(environment)
    environment.install()
    chat = Chat(environment)
    chat.send_message("Hello!")
    assert CHAIN not in model.find_last_request("Hello").prompt

    model.scripts["Merge these"] = [("skill_view", {"name": "pdf-merge"})]
    chat.send_message("Merge these two PDF files.")
    assert "pdf-merge" in model.find_last_request("Merge these").prompt
    chat.send_message("Merge those two PDF files.")
    assert model.find_last_request("Merge those").prompt == "Merge those two PDF files."

    steps = [
        {"id": "a", "content": "Apply the SQLite schema migration"},
        {"id": "b", "content": "Say goodbye"},
    ]
    model.scripts["Plan"] = [("todo", {"todos": [{**step, "status": "pending"} for step in steps]})]
    chat.send_message("Plan the release.")
    plan = json.loads(model.find_last_request("Plan").results[0])
    assert len(plan["todos"]) == 2 and list(plan["skills_by_step"]) == ["a"]
    assert "sqlite-migrate" in plan["skills_by_step"]["a"]

    goals = ["Resize the JPEG images", "Bisect to find the commit that broke the test"]
    model.scripts["Hand"] = [("delegate_task", {"tasks": [{"goal": goal} for goal in goals]})]
    chat.send_message("Hand it over.")
    chat.wait_until(lambda: len(chat.find_events("ended", "subagent")) == 2)
    resize_prompt, bisect_prompt = (model.find_last_request(goal).prompt for goal in goals)
    assert (
        "image-resize" in resize_prompt
        and "git-bisect" not in resize_prompt
        and resize_prompt.count(CHAIN) == 1
    )
    assert "git-bisect" in bisect_prompt and "image-resize" not in bisect_prompt
    assert len(environment.read_session_records()) == 3, "each subagent has a record of its own"

    assert (["pdf-merge"], "success") in [
        (entry.get("loaded"), entry.get("outcome")) for entry in environment.read_usage()
    ]


def test_the_plugin_loads_from_a_wheel_and_retrieval_can_replace_the_list(
    environment: HermesEnvironment,
) -> None:
    model, packages = environment.model, environment.root / "packages"
    add_skills(environment)
    options = ["--quiet", "--no-index", "--no-build-isolation", "--target", str(packages)]
    environment.run(sys.executable, "-m", "pip", "install", *options, REPOSITORY / "integrations/hermes")
    environment.variables["PYTHONPATH"] += f"{os.pathsep}{packages}"
    environment.variables["PATH"] += f"{os.pathsep}{BINARY.parent}"
    environment.configure(plugins={"enabled": ["skill-forge"]})
    environment.write(environment.state / "hermes.yaml", "version: 1\nskill_list: retrieval\n")

    Hermes(environment, "-z", "Merge these two PDF files.").process.wait()
    request = model.find_last_request("Merge these")
    assert "call skills_list" in request.system and not any(name in request.system for name in SKILLS)
    assert "pdf-merge" in request.prompt
