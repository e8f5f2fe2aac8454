"""A planner layer for Hermes Agent. Everything is imported lazily, so that off costs nothing."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from .execution.host import Host
    from .execution.layer import Layer
    from .execution.plugins.hookspecs import hookimpl
    from .execution.read.read_file import read_allowed
    from .execution.read.reader import Reader
    from .execution.receipts.receipt import Prices
    from .execution.sandbox.protocol import Access, Finding, Passage, Skip
    from .execution.turn.turn_receipt import Turn
    from .planner.errors import PlannerError
    from .planner.evidence import Evidence, Fact, Request
    from .planner.graph import Plan, Ref, Task
    from .planner.records import Record

# Half of what later releases of Hermes give a plugin before they go on without it.
_GATE_LOAD_S = 5
_ASKS_FOR_THE_GATE = re.compile(r"[^#]*(?<!_)hermes.planner.write\W+all", re.IGNORECASE)
_RUNNER = "/execution/hermes/gate/runner.py"
_HOMES = {
    ".execution.plugins.hookspecs": ("hookimpl",),
    ".execution.host": ("Host",),
    ".execution.layer": ("Layer",),
    ".execution.read.read_file": ("read_allowed",),
    ".execution.sandbox.protocol": ("Access", "Finding", "Passage", "Skip"),
    ".execution.read.reader": ("Reader",),
    ".execution.receipts.receipt": ("Prices",),
    ".execution.turn.turn_receipt": ("Turn",),
    ".planner.errors": ("PlannerError",),
    ".planner.evidence": ("Evidence", "Fact", "Request"),
    ".planner.graph": ("Plan", "Ref", "Task"),
    ".planner.records": ("Record",),
}
__all__ = [
    "Access",
    "Evidence",
    "Fact",
    "Finding",
    "Host",
    "Layer",
    "Passage",
    "Plan",
    "PlannerError",
    "Prices",
    "Reader",
    "Record",
    "Ref",
    "Request",
    "Skip",
    "Task",
    "Turn",
    "hookimpl",
    "read_allowed",
    "register",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def register(ctx: Any) -> None:
    """Hermes calls this when it loads the plugin."""
    if sys.argv[0].endswith(_RUNNER):  # It runs a call that a person has approved.
        return
    if sys.argv[1:2] == ["planner"]:  # Our own commands are neither planned nor gated.
        from .execution.hermes.plugin import register_commands

        register_commands(ctx, _main, _answer_in_chat)
        return
    env_file = _env_file()
    with _gate_or_no_hermes(env_file):
        from .execution.hermes import plugin
        from .policy.settings.flags import Flags

        flags = Flags(os.environ, env_file)
        gate = plugin.arm_gate(ctx, flags, _end_hermes)
    plugin.register_commands(ctx, _main, _answer_in_chat, gate)
    plugin.register_hooks(ctx, flags, gate)


def _main(arguments: list[str]) -> int:
    from .ops.cli import main

    return main(arguments, "hermes planner")


def _answer_in_chat(arguments: str, is_local: bool, message: Any) -> object:
    from .ops.commands.chat import answer

    return answer(arguments, is_local, message)


def _env_file() -> bytes:
    """Hermes's `.env`, for the flags in it. No function of Hermes's tells of a line that it could not parse."""
    try:
        path = sys.modules["hermes_cli.config"].get_env_path()
        return bytes(path.read_bytes()) if path.is_file() else b""
    except (KeyError, AttributeError, OSError):
        return b""


@contextmanager
def _gate_or_no_hermes(env_file: bytes) -> Iterator[None]:
    """Hermes goes on without a plugin that fails or is late. This needs no other file, since any may be broken."""
    lines = [*map("=".join, os.environ.items()), *env_file.decode(errors="ignore").splitlines()]
    is_asked_for = os.environ.get("HERMES_PLANNER_ORDER") or any(map(_ASKS_FOR_THE_GATE.match, lines))
    if not is_asked_for:
        yield
        return
    late = threading.Timer(_GATE_LOAD_S, _end_hermes, [f"the write gate did not load within {_GATE_LOAD_S} seconds"])
    late.start()
    try:
        yield
    except (Exception, SystemExit) as error:
        _end_hermes(f"the write gate did not load ({error!r}); run `hermes planner doctor`")
    finally:
        late.cancel()


def _end_hermes(cause: str) -> NoReturn:
    """Hermes would catch an exception, and `SystemExit` would end only this thread."""
    try:
        os.write(2, f"hermes-planner: Hermes will not run ungated: {cause}\n".encode(errors="replace"))
    finally:
        os._exit(1)
