"""Runs the artifacts of `make dist` as an unprivileged user with an empty home directory."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UNPRIVILEGED_UID = 65534 if os.geteuid() == 0 else None


@pytest.fixture
def work_directory() -> Iterator[Path]:
    # pytest's own directories are not accessible to other users.
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


def find_artifact(pattern: str) -> Path:
    (path,) = (ROOT / "dist").glob(pattern)
    return path


def run_demo_and_forge(binary: Path, task: Path, work_directory: Path) -> None:
    def run(*args: str | Path) -> dict:
        environment = {
            "HOME": str(work_directory / "home"),
            "TMPDIR": str(work_directory),
            "PATH": "/usr/bin:/bin",
        }
        command = [binary, *args, "--json"]
        process = subprocess.run(
            command,
            cwd=work_directory,
            env=environment,
            user=UNPRIVILEGED_UID,
            stdout=subprocess.PIPE,
            check=True,
        )
        return json.loads(process.stdout)

    assert run("demo")["installed"] == ["csv-totals"]
    recording = shutil.copy(ROOT / "fixtures/demo/recording.jsonl", work_directory)
    os.chmod(recording, 0o644)
    source = ["--task", task, "--trace", task / "example-session.json"]
    assert run("forge", "csv-totals", *source, "--replay", recording)["verdict"] == "kept"
    assert (work_directory / "home/.hermes/skills/forged/csv-totals/SKILL.md").is_file()


def test_the_archive_is_self_contained(work_directory: Path) -> None:
    with tarfile.open(find_artifact("*.tar.gz")) as tar:
        tar.extractall(work_directory, filter="data")
    (directory,) = work_directory.iterdir()
    notices = (directory / "THIRD-PARTY-NOTICES.txt").read_text()
    for dependency in ["wasmtime 52", "uucore ", "rust-ini ", "PYTHON SOFTWARE FOUNDATION"]:
        assert dependency in notices
    run_demo_and_forge(directory / "skill-forge", directory / "tasks/csv-totals", work_directory)


def test_the_wheel_installs_the_binary_and_the_plugin(work_directory: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", work_directory / "venv"], check=True)
    python = work_directory / "venv/bin/python"
    install = ["--python", python, "install", "--quiet", "--no-index", find_artifact("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    list_plugins = (
        "from importlib.metadata import entry_points as e; print(*e(group='hermes_agent.plugins').names)"
    )
    assert subprocess.check_output([python, "-c", list_plugins], text=True) == "skill-forge\n"
    assert any(
        name.endswith("THIRD-PARTY-NOTICES.txt")
        for name in zipfile.ZipFile(find_artifact("*.whl")).namelist()
    )
    task = shutil.copytree(ROOT / "tasks/csv-totals", work_directory / "task")
    run_demo_and_forge(work_directory / "venv/bin/skill-forge", task, work_directory)
