"""Distributes `skill-forge audit` or `skill-forge bench` over a running Ray cluster.

    python skill_forge_ray.py audit [--all | SKILL ...] [-- FLAGS]
    python skill_forge_ray.py bench TASK ... [-- FLAGS]

Each Ray task runs one skill or task, and returns its episodes. Each is named by a hash of its inputs,
so merging is idempotent. The command then runs once locally: it finds the episodes cached, and is the only
writer of verdicts.
"""

import argparse
import contextlib
import ctypes
import io
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import ray

# The results of model calls, relative to a state directory: episodes and generated tasks.
RESULT_PATTERNS = ["episodes/*.json", "tasks/*/from-description/[!.]*"]
# The other inputs of a trial: the settings, and the cases that a skill's drafter saw.
CONTEXT_PATTERNS = ["config.yaml", "ledger.jsonl", "runs/*.json"]
# The exit codes of a job that ran to completion.
VERDICT_EXIT_CODES = (0, 1, 3)
PR_SET_PDEATHSIG = 1


@dataclass
class Job:
    name: str
    arguments: list[str]
    # A tar archive of the directories that the arguments name.
    files: bytes


def create_archive(paths: dict[str, Path]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for name, path in paths.items():
            archive.add(path.resolve(), name)
    return buffer.getvalue()


def glob_paths(home: Path, patterns: list[str]) -> dict[str, Path]:
    return {str(path.relative_to(home)): path for pattern in patterns for path in home.glob(pattern)}


def merge_archive(packed: bytes, destination: Path, patterns: list[str]) -> None:
    """Atomically adds each path that matches `patterns` and does not exist in `destination`."""
    destination.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=destination) as staging_directory,
        tarfile.open(fileobj=io.BytesIO(packed)) as archive,
    ):
        archive.extractall(staging_directory, filter="data")
        for name, path in glob_paths(Path(staging_directory), patterns).items():
            if not (destination / name).exists():
                (destination / name).parent.mkdir(parents=True, exist_ok=True)
                path.rename(destination / name)


def run_job(
    job: Job, state: bytes, binary: str, settings: dict[str, str], attempt_id: str
) -> tuple[Any, bytes]:
    """Runs on a node. If its worker dies, Ray retries it, and a retry on the same node resumes."""
    directory = Path(tempfile.gettempdir(), f"skill-forge-ray-{attempt_id}")
    home = directory / "state"
    merge_archive(job.files, directory, ["*"])
    merge_archive(state, home, RESULT_PATTERNS + CONTEXT_PATTERNS)
    cache = {"SKILL_FORGE_CACHE": str(Path.home() / ".cache/skill-forge")}
    job_variables = {"SKILL_FORGE_HOME": str(home), "TMPDIR": str(directory)}
    prctl = ctypes.CDLL(None).prctl
    process = subprocess.run(
        [binary, *job.arguments, "--json"],
        cwd=directory,
        env=cache | settings | dict(os.environ) | job_variables,
        capture_output=True,
        check=False,
        # Kills the process with its worker. Otherwise it would keep calling the model during the retry.
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
    )
    with tarfile.open(fileobj=io.BytesIO(state)) as archive:
        existing_names = set(archive.getnames())
    new_results = create_archive(
        {name: path for name, path in glob_paths(home, RESULT_PATTERNS).items() if name not in existing_names}
    )
    shutil.rmtree(directory)
    document = json.loads(process.stdout or "{}")
    if process.returncode not in VERDICT_EXIT_CODES:
        reasons = [part.get("reason") for part in [document, *document.get("skills", [])]]
        message = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        document.setdefault("error", next(filter(None, reasons), message))
    return document, new_results


def run_json_command(binary: str, *arguments: str) -> Any:
    process = subprocess.run([binary, *arguments, "--json"], stdout=subprocess.PIPE, check=False)
    if process.returncode != 0:
        sys.exit(process.returncode)
    return json.loads(process.stdout)


def list_audit_jobs(binary: str, selection: list[str], flags: list[str]) -> list[Job]:
    jobs = []
    for skill in run_json_command(binary, "audit", "--dry-run", *selection, *flags)["skills"]:
        skill_path = f"skills/{Path(skill['folder']).resolve().name}"
        directories, arguments = {skill_path: Path(skill["folder"])}, ["audit", skill_path]
        if skill["tests"]["route"] == "last-task":
            task = Path(skill["tests"]["task"])
            directories["task"], arguments = task.parent, ["gate", skill_path, "--task", f"task/{task.name}"]
        if skill["will_run"]:
            jobs.append(Job(skill["name"], arguments + flags, create_archive(directories)))
    return jobs


def list_bench_jobs(selection: list[str], flags: list[str]) -> list[Job]:
    files = [
        file
        for path in map(Path, selection)
        for file in sorted(path.glob("task.yaml")) or sorted(path.glob("*/task.yaml"))
    ]
    return [
        Job(file.parent.name, ["bench", "task", *flags], create_archive({"task": file.parent}))
        for file in files
    ]


def distribute_jobs(jobs: list[Job], home: Path, binary: str, cpus: float) -> int:
    """Merges each job's episodes when it finishes. Returns the number of jobs that succeeded."""
    state = ray.put(create_archive(glob_paths(home, RESULT_PATTERNS + CONTEXT_PATTERNS)))
    # The key is not sent through Ray. A node reads it from its own environment, which takes precedence.
    settings = {
        name: value for name, value in os.environ.items() if name.startswith("SF_") and "KEY" not in name
    }
    remote: Any = ray.remote(num_cpus=cpus)(run_job)
    running = {remote.remote(job, state, binary, settings, secrets.token_hex(8)): job for job in jobs}
    success_count = 0
    while running:
        [finished], _ = ray.wait(list(running))
        name = running.pop(finished).name
        try:
            document, episodes = ray.get(finished)
            merge_archive(episodes, home, RESULT_PATTERNS)
        except ray.exceptions.RayError as error:
            document = {"error": str(error).strip().splitlines()[-1]}
        success_count += "error" not in document
        message = document.get("error") or f"{document['model_calls']} model calls"
        print("".join(filter(str.isprintable, f"{name}: {message}")), file=sys.stderr)
    return success_count


def connect_cluster(address: str) -> Any:
    try:
        return ray.init(address=address, log_to_driver=False, logging_level="error")
    except ConnectionError:
        exit_with_error(
            f"there is no Ray cluster at {address}", "Run `ray start --head`, or name one with --address."
        )


def exit_with_error(message: str, hint: str) -> NoReturn:
    print(f"error: {message}\n{hint}", file=sys.stderr)
    sys.exit(4)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["audit", "bench"])
    parser.add_argument("names", nargs="*", help="skills or tasks, as the command takes them")
    parser.add_argument("--all", action="store_true", help="audit every installed skill")
    parser.add_argument("--address", default="auto", help="the cluster (default: the one on this machine)")
    parser.add_argument("--binary", default="skill-forge", help="the program, here and on every node")
    parser.add_argument("--cpus", type=float, default=1, help="what Ray reserves for each job (default: 1)")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--junit", metavar="FILE", help="write an audit's JUnit report")
    parser.add_argument("--markdown", metavar="FILE", help="write an audit's Markdown summary")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, flags = parser.parse_intermixed_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if {"--record", "--replay"} & {flag.split("=")[0] for flag in flags}:
        parser.error("a recording is made and replayed on one machine: leave out --record and --replay")

    binary = os.path.abspath(options.binary) if "/" in options.binary else options.binary
    if not shutil.which(binary):
        parser.error(f"{binary} is not installed: put it on PATH, or name it with --binary")
    selection = options.names + ["--all"] * options.all
    jobs = (
        list_audit_jobs(binary, selection, flags)
        if options.command == "audit"
        else list_bench_jobs(options.names, flags)
    )
    if jobs:
        home = Path(run_json_command(binary, "status")["state"])
        # Ray logs to stdout, which is reserved for the command's output.
        with contextlib.redirect_stdout(sys.stderr), connect_cluster(options.address):
            if distribute_jobs(jobs, home, binary, options.cpus) == 0:
                exit_with_error(
                    "no job ran on the cluster", "Give each node skill-forge and the model's key."
                )
    output = [f"--{name}={path}" for name in ("junit", "markdown") if (path := getattr(options, name))]
    command = [binary, options.command, *selection, *flags, *output, *["--json"] * options.json]
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
