"""What the plugin adds to a turn of the real Hermes, and what swapping its skill list does to the prompt.

The skills and requests are real ones, from ../shared. Tokens are estimated as a quarter of the bytes.
"""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.environment import BINARY, REPOSITORY, Chat, HermesEnvironment
from support.model import ModelRequest, ScriptedModel

DATA = REPOSITORY.parent / "shared/data/retrieval"
SKILLS = 1000
TIMED_TURNS = 200
CHAT_TURNS = 10


@contextmanager
def create_environment(count: int) -> Iterator[HermesEnvironment]:
    with tempfile.TemporaryDirectory() as root, gzip.open(DATA / "skills.jsonl.gz") as lines:
        environment = HermesEnvironment(Path(root), ScriptedModel())
        for _, skill in zip(range(count), map(json.loads, lines), strict=False):
            environment.write(environment.skills / skill["id"] / "SKILL.md", skill["skill_md"])
        try:
            yield environment
        finally:
            environment.close()
            environment.model.close()


def load_queries(count: int) -> list[str]:
    queries = [json.loads(line) for line in (DATA / "queries.jsonl").read_text().splitlines()]
    short = [" ".join(query["query"].split()) for query in queries if query["suite"] == "short"]
    return short[:: len(short) // count][:count]


def measure_hook_overhead() -> None:
    print(
        f"Milliseconds in Hermes's hooks, with {SKILLS:,} skills and {TIMED_TURNS} turns (median, 95th percentile)"
    )
    with create_environment(SKILLS) as environment:
        environment.configure(plugins={"enabled": []})
        for label in ("no plugin", "skill-forge"):
            if label == "skill-forge":
                environment.run(BINARY, "install", "hermes")
            process = subprocess.run(
                [sys.executable, Path(__file__).with_name("hooks.py")],
                input=json.dumps(load_queries(TIMED_TURNS)),
                cwd=environment.work,
                env=environment.variables,
                stdout=subprocess.PIPE,
                text=True,
                check=True,
            )
            for stage, times in json.loads(process.stdout).items():
                p95 = statistics.quantiles(times, n=20)[-1]
                print(f"  {label:12} {stage:32} {statistics.median(times):7.2f} {p95:7.2f}")
        offers = sum(bool(event.get("offered")) for event in environment.read_usage())
        print(
            f"  The host offered skills in {offers} turns, and recorded {len(environment.read_session_records())} sessions."
        )


def serialize_prompt(request: ModelRequest) -> bytes:
    """In the order in which providers match a prompt's start: tools, then messages."""
    return "".join(
        json.dumps(part, ensure_ascii=False) for part in [request.body["tools"], *request.messages]
    ).encode()


def count_uncached_tokens(earlier: bytes, later: bytes) -> int:
    return (len(later) - len(os.path.commonprefix([earlier, later]))) // 4


def measure_prompt_tokens(count: int, skill_list: str) -> None:
    with create_environment(count) as environment:
        environment.install("--skill-list", skill_list)
        chat, messages = Chat(environment), load_queries(CHAT_TURNS)
        for message in messages:
            chat.send_message(message)
        sent = [serialize_prompt(environment.model.find_last_request(message)) for message in messages]
        chat.exit()
        environment.add_skill("newly-forged", "A skill that was added between two sessions.")
        Chat(environment).send_message(messages[0])
        after_install = count_uncached_tokens(
            sent[0], serialize_prompt(environment.model.find_last_request(messages[0]))
        )
    mean, each_turn = (
        statistics.mean(map(len, sent)) / 4,
        statistics.mean(map(count_uncached_tokens, sent, sent[1:])),
    )
    print(f"  {count:6} {skill_list:10} {mean:12,.0f} {each_turn:18,.0f} {after_install:28,}")


def main() -> None:
    if not DATA.exists():
        return print(f"hermes: skipped, since {DATA} is missing")
    measure_hook_overhead()
    print(f"Tokens in a chat of {CHAT_TURNS} requests")
    print("  skills list        each request uncached each turn uncached after a new skill")
    for count in (200, SKILLS):
        for skill_list in ("full", "retrieval"):
            measure_prompt_tokens(count, skill_list)


if __name__ == "__main__":
    main()
