"""Makes calls with Hermes's own tools, outside a conversation, so that each result is what the agent would get."""

import os
import sys
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple, Self

from .config_file import is_enabled
from .host import terminal_backend
from .internals import internal

_COMMAND_LIMIT_S = 180
_MODULES = {
    "terminal": "tools.terminal_tool",
    "read_file": "tools.file_tools",
    "search_files": "tools.file_tools",
    "skill_view": "tools.skills_tool",
}


class ToolResult(NamedTuple):
    text: str
    directory: str | None = None
    """Where the shell stands afterwards."""


class HermesTools:
    """It changes the environment, so it is for a process that does nothing else."""

    def __init__(self, task: str) -> None:
        self._task = task

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        find_shell = getattr(sys.modules.get("tools.terminal_tool"), "get_active_env", None)
        if shell := find_shell and find_shell(self._task):
            shell.cleanup()

    @cached_property
    def _config(self) -> dict[str, Any]:
        from hermes_cli.config import load_config_readonly

        return dict(load_config_readonly())

    def obstacle(self) -> str | None:
        if (backend := terminal_backend(self._config)) != "local":
            return f"the agent now works on the {backend} backend"
        return None if is_enabled(self._config) else "the planner plugin is not enabled"

    def start_in(self, directory: str) -> None:
        from hermes_cli.config import apply_terminal_config_to_env

        apply_terminal_config_to_env()
        os.chdir(directory)
        for name in ("HERMES_INTERACTIVE", "HERMES_GATEWAY_SESSION", "HERMES_EXEC_ASK", "HERMES_YOLO_MODE"):
            os.environ.pop(name, None)
        os.environ.update(TERMINAL_CWD=directory, HERMES_CRON_SESSION="1")
        if self._has_guards():
            load_guards()

    def call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        if self._has_guards():  # Slower to load, and the way on which Hermes asks them.
            text = import_module("model_tools").handle_function_call(tool, dict(arguments), self._task)
        else:
            import_module(_MODULES[tool])
            text = import_module("tools.registry").registry.dispatch(tool, dict(arguments), task_id=self._task)
        directory = internal("tools.terminal_tool", "get_session_cwd")
        return ToolResult(str(text), directory and directory(self._task))

    def _has_guards(self) -> bool:
        hooks = set(self._config.get("hooks") or ()) - {"output_spill"}
        return bool(hooks or set(self._config["plugins"]["enabled"]) - {"planner"})


def command_limit_s(config: Mapping[str, Any]) -> int:
    terminal = config.get("terminal")
    limit = terminal.get("timeout") if isinstance(terminal, Mapping) else None
    return limit if isinstance(limit, int) and limit > 0 else _COMMAND_LIMIT_S


def load_guards() -> None:
    """The operator's plugins and shell hooks, without our own."""
    from agent.shell_hooks import register_from_config
    from hermes_cli.config import load_config
    from hermes_cli.plugins import discover_plugins

    arguments, sys.argv = sys.argv, ["hermes", "planner"]  # To the plugin, this is one of its own commands.
    discover_plugins()
    sys.argv = arguments
    register_from_config(load_config())
