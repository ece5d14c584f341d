"""Two users who share one gateway."""

from support.environment import Gateway, HermesEnvironment, format_skill
from support.model import PROMPT, build_script


def test_two_users_never_see_each_others_traces(environment: HermesEnvironment) -> None:
    model = environment.model
    # With no `terminal.cwd`, the gateway works in the home directory.
    environment.write(environment.home / "numbers.txt", "5\n6\n70\n")
    environment.write(environment.home / "diary.txt", "Nobody names this file.")
    environment.install(platforms={"pipe": {"enabled": True}})
    gateway = Gateway(environment, "ada", "bob")
    draft = {"action": "create", "name": "walrus", "content": format_skill("walrus", "Feed the walrus.")}
    model.scripts["Note"] = [*build_script("echo walrus > plans.txt"), ("skill_manage", draft)]
    gateway.send_message(ada=PROMPT, bob="Note my walrus plans.")
    gateway.wait_for_output("bob", "Hermes wrote the skill walrus")
    # Bob speaks last, so a guess at "the current session" would give Ada his.
    gateway.send_message(bob="Thanks for the walrus.")

    gateway.send_message(ada="/forge add-numbers")
    assert PROMPT in gateway.wait_for_output("ada", "Forging add-numbers")
    assert "KEPT" in gateway.wait_for_output("ada", "undoes that|Nothing was installed|could not be tried")
    gateway.send_message(ada="/forge-status", bob="/forge-status")
    assert "walrus" in gateway.wait_for_output("bob", "Waiting drafts")
    gateway.wait_for_output("ada", "add-numbers: proven")

    assert not any("walrus" in text for text in gateway.list_messages("ada"))
    assert not any("numbers.txt" in text or "KEPT" in text for text in gateway.list_messages("bob"))
    assert not any(request.contains("walrus") for request in model.list_replay_requests())
    assert sorted(
        ("walrus" in text, "numbers.txt" in text) for text in environment.read_session_records()
    ) == [
        (False, True),
        (True, False),
    ]
    assert not any(
        b"Nobody names" in path.read_bytes() for path in environment.state.rglob("*") if path.is_file()
    )

    gateway.send_message(ada="/forge-accept walrus")
    gateway.wait_for_output("ada", "no draft named walrus waits")
    assert environment.list_installed_skills() == ["forged/add-numbers"]
