"""Feeds seeded mutations of the project's own samples to the binary, and reports each panic, crash or hang.

Usage: mutate.py BINARY ROUNDS [FIRST_SEED]
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND_TIMEOUT = 60  # Seconds.
FRAGMENTS = [
    *(fragment.encode() for fragment in "\"'[]{}<>,:;#&*!|\\$`\n\r\t\0 é\u0130\u2028\ufeff\U0001f600"),
    *(b"---\n", b"\\n", b"\\ud83d", b"\xff", b"null", b"-1", b"1e999", b"9" * 30, b"../", b"<<'E'", b"$("),
]
TABLES = {
    "a.csv": b'id,name,day,pay\n1,"Hopper, G",2026-01-31,10.50\n2,Alan,2026-02-01,-7\n3,Ed,2026-02-11,0\n',
    "a.json": b'{"rows": [{"name": "Grace", "pay": 10.5, "tags": ["a"]}, {"name": "Alan", "pay": 25}]}',
    "a.yaml": b"hosts:\n  - name: alpha\n    disk: &d 80\n  - name: bravo\n    disk: *d\n",
    "a.toml": b'[main]\nhost = "alpha"\nport = 8080\n\n[spare]\nhost = "bravo"\nport = 9090\n',
    "a.ini": b"; note\n[main]\nhost = alpha\nport = 8080\n",
    "a.xml": b'<rows><row id="1"><n>Grace</n></row><row id="2"><n>Alan &amp; Co</n></row></rows>',
    "a.txt": b"10:00:01 INFO cart took=15ms\n2026-01-31T10:01:00Z ERROR mail took=1,200.5ms\n",
}
TASK = b"version: 1\nname: t\nprompt: Do it.\nchecker: expect\nsettings: {order: any, tolerance: 0.01}\n"
CHECK = "check --task task --case one --workspace after"
DERIVE = "task derive --offline --cases 4 --trace s.json --before before --after after --out out"


@dataclass
class Target:
    """`command` reads `mutated`, which is one of `files`. A file named `stdin` is piped in."""

    command: str
    mutated: str
    files: dict[str, bytes]


def build_transcript(command: str, prompt: str) -> bytes:
    call = {"id": "1", "function": {"name": "terminal", "arguments": {"command": command}}}
    messages = [
        {"role": "user", "content": prompt},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": ""},
    ]
    return json.dumps(messages).encode()


def list_targets(rng: random.Random) -> list[Target]:
    task = rng.choice(sorted(ROOT.glob("tasks/*/example-session.json"))).parent
    transcript = {"s.json": (task / "example-session.json").read_bytes()}
    skill = {"skills/s/SKILL.md": (ROOT / "fixtures/demo/quick-totals/SKILL.md").read_bytes()}
    name, table = rng.choice(sorted(TABLES.items()))
    case = {
        "task/task.yaml": TASK,
        "task/cases/one/case.yaml": b"kind: edge\nanswer: [1200, api]\nabsent: [x/*.tmp]\n",
        f"task/cases/one/expected/{name}": table,
        f"after/{name}": table + b"\n",
    }
    derive_files = {
        "s.json": build_transcript(f"wc -c < {name} > n.txt", f"Write the size of {name} to n.txt."),
        f"before/{name}": table,
    }
    ping = b'{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {}}\n'
    return [
        Target("trace s.json", "s.json", transcript),
        Target("suggest --each s.json", "s.json", transcript),
        Target("suggest --least 1 s.json", "s.json", transcript),
        Target("lint skills", "skills/s/SKILL.md", skill),
        Target("compose totals --skills-dir skills", "skills/s/SKILL.md", skill),
        Target(
            "compose --batch --skills-dir skills", "stdin", {**skill, "stdin": b'{"query": "Total a.csv"}'}
        ),
        Target("serve", "stdin", {"stdin": ping * 2}),
        Target(
            "install hermes",
            ".hermes/config.yaml",
            {".hermes/config.yaml": b"plugins:\n  enabled: [a] # b\n"},
        ),
        *(Target(CHECK, path, case) for path in case),
        Target(DERIVE, f"before/{name}", derive_files),
    ]


def mutate_bytes(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 4, 8])):
        start = rng.randrange(len(data) + 1)
        end = min(len(data), start + rng.choice([0, 0, 1, 3, 20, 200]))
        fragment = rng.choice([b"", data[start:end] * 3, rng.choice(FRAGMENTS), rng.choice(FRAGMENTS) * 300])
        data = data[:start] + fragment + data[end:]
    return data


def run_seed(binary: Path, seed: int, scratch: Path) -> str | None:
    rng = random.Random(seed)
    target = rng.choice(list_targets(rng))
    files = {**target.files, target.mutated: mutate_bytes(target.files[target.mutated], rng)}
    if target.command == DERIVE:
        table = files[target.mutated]
        files |= {target.mutated.replace("before", "after"): table, "after/n.txt": b"%d\n" % len(table)}
    home = scratch / str(seed)
    for path, data in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_bytes(data)
    cache = os.environ.get("SKILL_FORGE_CACHE", str(scratch / "cache"))
    variables = {"PATH": "/usr/bin:/bin", "HOME": str(home), "SKILL_FORGE_CACHE": cache}
    description = f"seed {seed}: `{target.command}` in {home}"
    try:
        process = subprocess.run(
            [binary, *target.command.split()],
            cwd=home,
            env=variables,
            input=files.get("stdin", b""),
            capture_output=True,
            check=False,
            timeout=COMMAND_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        return f"{description} hangs"
    # Exit 4 is a trap in the checker, unless the checker has refused its settings.
    allowed_codes = range(5 if b"`settings` in task.yaml" in process.stderr else 4)
    if process.returncode not in allowed_codes or b"panicked" in process.stderr:
        return f"{description} exits with {process.returncode}: {process.stderr[-400:]!r}"
    shutil.rmtree(home)
    return None


def main() -> int:
    binary, rounds, first_seed = Path(sys.argv[1]).resolve(), int(sys.argv[2]), int([*sys.argv, "0"][3])
    scratch, failure_count = Path(tempfile.mkdtemp(prefix="fuzz-")), 0
    for seed in range(first_seed, first_seed + rounds):
        if failure := run_seed(binary, seed, scratch):
            failure_count += 1
            print(failure, flush=True)
    print(f"{rounds} inputs, {failure_count} failures")
    if not failure_count:
        shutil.rmtree(scratch)
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
