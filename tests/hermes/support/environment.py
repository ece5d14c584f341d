"""A temporary home with a cleared environment, and the Hermes processes that run in it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .model import NUMBERS, Json, ScriptedModel

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("SKILL_FORGE_BINARY", REPOSITORY / "target/release/skill-forge"))
VENV_BIN = Path(sys.executable).parent
SUPPORT = Path(__file__).parent
# In seconds. Only a failing test reaches it.
WAIT_TIMEOUT = 120


def format_skill(name: str, description: str, body: str = "Take care.") -> str:
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


class HermesEnvironment:
    def __init__(self, root: Path, model: ScriptedModel) -> None:
        self.root, self.model = root, model
        self.home = root / "home"
        self.hermes_home = self.home / ".hermes"
        self.skills = self.hermes_home / "skills"
        self.state = self.home / ".local/share/skill-forge"
        self.work = self.home / "sales"
        self.processes: list[Hermes] = []
        self.variables = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "COLUMNS": "400",
            "PYTHONPATH": str(SUPPORT / "offline"),
            "PYTHONUNBUFFERED": "1",
            "SKILL_FORGE_CACHE": os.environ.get(
                "SKILL_FORGE_CACHE", str(REPOSITORY / "target/tmp/components")
            ),
        }
        self.write(self.work / "numbers.txt", NUMBERS)
        shutil.copytree(SUPPORT / "probe", self.hermes_home / "plugins/probe")

    def write(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def configure(self, **settings: Any) -> None:
        model = {"provider": "custom", "default": "scripted", "base_url": self.model.url, "api_key": "none"}
        config = {
            "model": {**model, "context_length": 256000},
            "plugins": {"enabled": ["probe"]},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            "approvals": {"mode": "off"},
            "skills": {"creation_nudge_interval": 0},
            "memory": {"nudge_interval": 0},
            **settings,
        }
        lines = (f"{key}: {json.dumps(value)}\n" for key, value in config.items())
        self.write(self.hermes_home / "config.yaml", "".join(lines))

    def install(self, *flags: str, **settings: Any) -> str:
        self.configure(**settings)
        return self.run(BINARY, "install", "hermes", *flags)

    def add_skill(self, name: str, description: str) -> Path:
        path = self.skills / "mine" / name / "SKILL.md"
        self.write(path, format_skill(name, description))
        return path

    def run(self, *command: str | Path) -> str:
        process = subprocess.run(
            command,
            cwd=self.work,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            text=True,
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    def get_status(self) -> Json:
        return dict(json.loads(self.run(BINARY, "status", "--json")))

    def list_installed_skills(self) -> list[str]:
        return sorted(str(path.parent.relative_to(self.skills)) for path in self.skills.rglob("SKILL.md"))

    def read_usage(self) -> list[Json]:
        log = self.state / "usage.jsonl"
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def read_session_records(self) -> list[str]:
        return [path.read_text() for path in sorted((self.state / "hermes/v1/sessions").glob("*.jsonl"))]

    def close(self) -> None:
        for process in self.processes:
            process.stop()


class Hermes:
    def __init__(self, environment: HermesEnvironment, *arguments: str, **variables: str) -> None:
        self.environment = environment
        self._output, self._events = (
            environment.root / f"{kind}-{len(environment.processes)}" for kind in ("out", "events")
        )
        self._events.touch()
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [VENV_BIN / "hermes", *arguments],
                cwd=environment.work,
                env={**environment.variables, "PROBE_EVENTS": str(self._events), **variables},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                text=True,
            )
        environment.processes.append(self)

    def read_screen(self) -> str:
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self._output.read_text(errors="replace"))

    def read_output(self) -> str:
        """Returns the complete lines, without the repeatedly redrawn status bar and prompt."""
        lines = (line.strip() for line in self.read_screen().split("\n")[:-1])
        return "".join(f"{line}\n" for line in lines if line and not line.startswith(tuple("⚕❯─")))

    def find_events(self, key: str, value: Any) -> list[Json]:
        events = map(json.loads, self._events.read_text().split("\n")[:-1])
        return [event for event in events if event.get(key) == value]

    def write_line(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def wait_until(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + WAIT_TIMEOUT
        while not condition():
            is_alive = self.process.poll() is None and time.monotonic() < deadline
            assert is_alive or condition(), (
                self.read_output()[-4000:] + self._events.read_text()[-2000:] + self.read_log()
            )
            time.sleep(0.02)

    def read_log(self) -> str:
        log = self.environment.hermes_home / "logs/skill-forge.log"
        return log.read_text() if log.exists() else ""

    def list_host_pids(self) -> list[int]:
        """Returns the ids of the `skill-forge serve` processes that this Hermes has started."""
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        children = [child for path in lists for child in _read_proc_file(path).split()]
        return [
            int(child)
            for child in children
            if _read_proc_file(Path(f"/proc/{child}/cmdline")).endswith("\0serve\0")
        ]

    def stop(self) -> None:
        for host in self.list_host_pids():
            os.kill(host, signal.SIGKILL)
        self.process.kill()
        self.process.wait()


class Chat(Hermes):
    """The interactive command line."""

    def __init__(self, environment: HermesEnvironment) -> None:
        super().__init__(environment, "--cli")
        self._output_offset = 0

    def send_message(self, message: str) -> None:
        """Returns when the turn is over."""
        turns = len(self.find_events("ended", "cli"))
        self.write_line(message)
        self.wait_until(lambda: len(self.find_events("ended", "cli")) > turns)
        # Until the prompt is drawn idle, a line would interrupt the turn.
        self.wait_until(lambda: "interrupt" not in self.read_screen().rpartition("❯")[2])

    def run_command(self, line: str, expected: str) -> str:
        self._output_offset = len(self.read_output())
        self.write_line(line)
        return self.wait_for_output(expected)

    def wait_for_output(self, pattern: str) -> str:
        """Waits for `pattern`, and returns the output since the last command."""
        self.wait_until(lambda: re.search(pattern, self.read_output()[self._output_offset :]))
        return self.read_output()[self._output_offset :]

    def wait_for_verdict(self) -> str:
        return self.wait_for_output(r"undoes that|Nothing was installed|could not be tried")

    def exit(self) -> None:
        self.write_line("/exit")
        self.process.wait(WAIT_TIMEOUT)


class Gateway(Hermes):
    def __init__(self, environment: HermesEnvironment, *users: str) -> None:
        super().__init__(
            environment, "gateway", "run", PIPE_ALLOWED_USERS=",".join(users), PIPE_HOME_CHANNEL="none"
        )
        self.wait_until(lambda: self.find_events("connected", True))

    def send_message(self, **messages: str) -> None:
        """Sends each user's message at once, and returns when all are answered."""
        before = {user: len(self.find_events("answered", user)) for user in messages}
        for message in messages.items():
            self.write_line(json.dumps(message))
        self.wait_until(
            lambda: all(len(self.find_events("answered", user)) > count for user, count in before.items())
        )

    def list_messages(self, user: str) -> list[str]:
        return [event["text"] for event in self.find_events("chat", user)]

    def wait_for_output(self, user: str, pattern: str) -> str:
        self.wait_until(lambda: any(re.search(pattern, text) for text in self.list_messages(user)))
        return next(text for text in self.list_messages(user) if re.search(pattern, text))


def _read_proc_file(path: Path) -> str:
    """Threads and processes can end at any moment."""
    try:
        return path.read_text()
    except OSError:
        return ""
