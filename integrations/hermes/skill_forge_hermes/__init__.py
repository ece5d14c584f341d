"""Connects Hermes Agent to `skill-forge serve`, which makes every decision."""

from typing import Any

from .plugin import COMMANDS, Plugin


def register(ctx: Any) -> None:
    """Hermes calls this for nearly every subcommand, so nothing is started here."""
    plugin = Plugin(ctx)
    for hook in (
        plugin.chats.pre_gateway_dispatch,
        plugin.subagent_start,
        plugin.pre_llm_call,
        plugin.post_tool_call,
        plugin.post_llm_call,
        plugin.on_session_end,
    ):
        ctx.register_hook(hook.__name__, hook)
    ctx.register_middleware("tool_execution", plugin.tool_execution)
    for name, (arguments, description) in COMMANDS.items():
        ctx.register_command(name, plugin.create_handler(name), description, arguments)
