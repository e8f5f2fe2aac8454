"""Registers the plugin with Hermes: the write gate, our commands, and the hooks that the flags ask for."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn

from ...policy.settings.flags import ORDER_VARIABLE, Flags

Main = Callable[[list[str]], int]
"""Runs `hermes planner` with these arguments."""
ChatCommand = Callable[[str, bool, Any], object]
"""Answers `/planner`, given its arguments, whether it was typed at the classic prompt, and the gateway's event."""
GATE_SLOT = "_hermes_planner_gate"
log = logging.getLogger("hermes_planner")
# The gateway calls its hook and then a command's handler in one asyncio task.
_message: ContextVar[Any] = ContextVar("planner_message", default=None)


def arm_gate(ctx: Any, flags: Flags, end_hermes: Callable[[str], NoReturn]) -> Any:
    """Gives the gate, if one is asked for. It loads only the standard library, and so stands before anything fails."""
    order = os.environ.get(ORDER_VARIABLE) or None
    was_armed = GATE_SLOT in sys.modules  # It then stays armed through a reload, whatever the flags.
    if not (order or flags.gates_all or flags.refusal or was_armed):
        return None
    from ..installed.bypass import is_in_a_host
    from .gate.registration import attach_gate

    if flags.refusal and not (was_armed or is_in_a_host()):  # There, ending this process would leave Hermes running.
        end_hermes(flags.refusal)
    return attach_gate(ctx, order, flags.refusal)


def register_commands(ctx: Any, main: Main, answer: ChatCommand, gate: Any = None) -> None:
    def take_all_arguments(parser: argparse.ArgumentParser) -> None:
        parser.prefix_chars = "\0"  # With no prefix to look for, Hermes's parser leaves even --help to ours.
        parser.add_argument("planner_arguments", nargs=argparse.REMAINDER)

    def run(options: argparse.Namespace) -> None:
        sys.exit(main(options.planner_arguments))  # Hermes drops a handler's return value.

    def run_in_chat(arguments: str) -> object:
        if gate and arguments == "gate" and os.environ.get(ORDER_VARIABLE):
            return str(gate.condition())
        from ..installed.host import is_at_the_classic_prompt

        return answer(arguments, is_at_the_classic_prompt(), _message.get())

    ctx.register_cli_command("planner", "Plan turns, and read their receipts", take_all_arguments, run)
    # Registering one makes Hermes import its prompt library, which a one-shot run has no use for.
    if not {"-z", "--oneshot"}.intersection(sys.argv):
        ctx.register_command("planner", run_in_chat, "See what Hermes costs, cut it, and approve held writes")


def register_hooks(ctx: Any, flags: Flags, gate: Any) -> None:
    """Loads all that is on now, since two threads that import pydantic can leave Hermes a half-loaded module."""
    if gate:
        gate.load(ctx)
    if gate or flags.on("SHADOW"):
        ctx.register_hook("pre_gateway_dispatch", _note_sender)
    try:
        if flags.on("SHADOW"):
            _attach_layer(ctx, flags, gate)
    except (Exception, SystemExit) as error:  # Hermes may unload a plugin that raises, and the gate with it.
        log.warning("planner: the layer stays off: %r", error)


def _note_sender(event: Any = None, gateway: Any = None, **_: Any) -> None:
    """Keeps the message at hand, so that `/planner` in a chat knows who sent it."""
    _message.set((event, gateway))


def _attach_layer(ctx: Any, flags: Flags, gate: Any) -> None:
    from ..installed.installation import missing_dependencies

    if remedy := missing_dependencies():
        log.warning("planner: %s", remedy)
        return
    from .adapter import attach

    adapter = attach(ctx, flags)
    if gate:
        gate.plan_of = adapter.plan_of
    if flags.on("WRITE"):
        from .routine_hooks import attach_routines

        attach_routines(ctx, gate)
    if "gateway" in sys.argv or "gateway" in os.path.dirname(sys.argv[0]).split(os.sep)[-1:]:
        from .triggers import attach_triggers

        attach_triggers(ctx, flags)
