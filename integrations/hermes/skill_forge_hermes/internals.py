"""Every use of Hermes outside its plugin interface. Written against Hermes Agent 0.19.0.

Imports are lazy, because some take seconds and plugins load for every subcommand.
"""

import json
import os
from pathlib import Path
from typing import Any

from .host import Json


def get_home() -> Path:
    """Returns the home directory of the current profile."""
    from hermes_constants import get_hermes_home

    return Path(get_hermes_home())


def set_home(path: Path) -> None:
    """Overrides the home directory for the current thread."""
    from hermes_constants import set_hermes_home_override

    set_hermes_home_override(str(path))


def is_review() -> bool:
    """Hermes's reviews and its curator reuse the user's session id, so only this flag identifies them."""
    from tools.skill_provenance import is_background_review

    return bool(is_background_review())


def get_session_variable(name: str) -> str:
    from gateway.session_context import get_session_env

    return str(get_session_env(f"HERMES_SESSION_{name}", ""))


def get_working_directory(task_id: str) -> str | None:
    """Returns the next command's working directory, or None if it is in a container or remote."""
    from tools.approval import get_current_session_key
    from tools.terminal_tool import get_session_cwd

    if os.environ.get("TERMINAL_ENV", "local") != "local":
        return None
    session_cwd = get_session_cwd(get_current_session_key(default="") or task_id) or get_session_cwd(task_id)
    return os.path.abspath(os.path.expanduser(session_cwd or os.environ.get("TERMINAL_CWD") or "."))


def get_interactive_session(ctx: Any) -> str | None:
    """Returns the session id if this process is the interactive command line."""
    cli = ctx._manager._cli_ref
    return None if cli is None else str(cli.session_id)


def extract_user_text(message: str) -> str:
    """Returns the text that the user typed, which `/some-skill` embeds in the skill's full text."""
    from agent.skill_commands import extract_user_instruction_from_skill_message

    return str(extract_user_instruction_from_skill_message(message) or "")


def refresh_skill_list() -> None:
    from agent.prompt_builder import clear_skills_system_prompt_cache

    clear_skills_system_prompt_cache(clear_snapshot=True)


def update_memory(marker: str, notes: list[str]) -> None:
    """Sets the memory entry that starts with `marker` to the first of `notes` that fits."""
    from hermes_cli.config import load_config
    from tools.memory_tool import load_on_disk_store, memory_tool

    if not (load_config().get("memory") or {}).get("memory_enabled", True):
        return
    store = load_on_disk_store()
    existing = next((entry for entry in store.memory_entries if entry.startswith(marker)), None)
    for note in notes:
        action = "replace" if existing else "add"
        if (
            note == existing
            or json.loads(memory_tool(action, "memory", note, existing, store=store))["success"]
        ):
            return
    if existing:
        memory_tool("remove", "memory", old_text=existing, store=store)


def get_active_model() -> Json:
    """Returns the current turn's provider, model and credentials, which never leave this process."""
    from agent.auxiliary_client import _normalize_main_runtime

    return dict(_normalize_main_runtime(None))


def get_configured_model() -> Json:
    from agent.auxiliary_client import _read_main_model
    from hermes_cli.runtime_provider import resolve_runtime_provider

    return {**resolve_runtime_provider(), "model": _read_main_model()}


def create_completion(model: Json, body: Json, timeout: float) -> Any:
    """Requests one chat completion through Hermes's adapter for the provider.

    `call_llm` would fall back to another provider on a rate limit. That would bill it, and credit
    one model with the work of another.
    """
    from agent import auxiliary_client as clients

    provider = model["provider"]
    is_custom = provider.split(":")[0] == "custom"
    is_openai_api = model.get("api_mode", "chat_completions") == "chat_completions"
    schema = {key: body[key] for key in ["response_format"] if key in body and is_openai_api}

    def send(api_key: Any) -> Any:
        client, name = clients._get_cached_client(
            "custom" if is_custom else provider,
            model["model"],
            base_url=model.get("base_url") if is_custom else None,
            api_key=api_key,
            api_mode=model.get("api_mode"),
            main_runtime=model,
        )
        if client is None:
            raise PermissionError(f"Hermes has no client for the provider {provider}")
        arguments = clients._build_call_kwargs(
            provider,
            name,
            body["messages"],
            max_tokens=body.get("max_tokens"),
            tools=body.get("tools"),
            timeout=timeout,
            extra_body=schema,
            base_url=model.get("base_url"),
        )
        return client.chat.completions.create(**arguments)

    try:
        return send(model.get("api_key"))
    except Exception as error:
        # An OAuth token can expire during a trial.
        if clients._is_auth_error(error) and clients._refresh_provider_credentials(provider):
            return send(None)
        raise
