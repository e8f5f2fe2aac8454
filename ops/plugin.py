"""What the plugin registers with Hermes."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn

from ..policy.settings.flags import ORDER_VARIABLE, Flags

log = logging.getLogger("hermes_planner")
_gate: Any = None
# The gateway calls its hook and then a command's handler in one task.
_message: ContextVar[Any] = ContextVar("planner_message", default=None)


def register_commands(ctx: Any) -> None:
    ctx.register_cli_command("planner", "Plan turns, and read their receipts", _take_all_arguments, _run_command)
    # Registering one makes Hermes import its prompt library, which a one-shot run has no use for.
    if not {"-z", "--oneshot"}.intersection(sys.argv):
        ctx.register_command("planner", _run_in_chat, "See what Hermes costs, cut it, and approve held writes")


def note_senders(ctx: Any, flags: Flags) -> None:
    """So that `/planner` in a chat knows who sent it."""

    def note(event: Any = None, gateway: Any = None, **_: Any) -> None:
        _message.set((event, gateway))

    if _gate or flags.on("SHADOW"):
        ctx.register_hook("pre_gateway_dispatch", note)


def register_hooks(ctx: Any, flags: Flags) -> None:
    from ..execution.installed.dependencies import missing_dependencies

    if remedy := missing_dependencies():
        log.warning("planner: %s", remedy)
    else:
        try:
            # Imported here and not on a thread: two threads importing pydantic can leave Hermes a half-loaded module.
            from ..execution.hermes.adapter import attach

            adapter = attach(ctx, flags)
            if flags.on("WRITE"):
                from ..execution.hermes.routine_hooks import attach_routines

                attach_routines(ctx, _gate)
            if "gateway" in sys.argv or "gateway" in os.path.dirname(sys.argv[0]).split(os.sep)[-1:]:
                from .triggers.in_gateway import attach_triggers

                attach_triggers(ctx, flags)
        except (Exception, SystemExit) as error:
            # Hermes may unload a plugin whose `register` raises, and the gate with it.
            log.warning("planner: the layer stays off: %r", error)
            return
        if _gate:
            _gate.plan_of = adapter.plan_of


def arm_gate(ctx: Any, flags: Flags, end_hermes: Callable[[str], NoReturn]) -> None:
    """It loads only the standard library, so that the gate stands before anything slow or fragile is tried."""
    global _gate
    order = os.environ.get(ORDER_VARIABLE) or None
    was_armed = "_hermes_planner_gate" in sys.modules  # It then stays armed through a reload, whatever the flags.
    if not (order or flags.gates_all or flags.refusal or was_armed):
        return
    from ..execution.hermes.gate.registration import attach_gate
    from ..execution.installed.bypass import is_in_a_host

    if flags.refusal and not (was_armed or is_in_a_host()):  # There, ending this process would leave Hermes running.
        end_hermes(flags.refusal)
    _gate = attach_gate(ctx, partial(_new_gate, order, flags))


def _new_gate(order: str | None, flags: Flags) -> Any:
    from ..execution.hermes.gate.closed import ClosedGate
    from ..execution.installed.bypass import IN_A_HOST, is_in_a_host

    if is_in_a_host():
        return ClosedGate(order, flags.refusal or IN_A_HOST)
    try:
        from ..execution.hermes.gate.hooks import Gate

        return Gate(order, _carry_out)
    except (Exception, SystemExit) as error:
        log.warning("planner: the write gate did not load, so every write is refused: %r", error)
        return ClosedGate(order, f"the write gate did not load ({error!r}), so it refuses every write")


def _carry_out(home: Any, action: str, choice: Any) -> None:
    from .orders.from_chat import carry_out

    log.info("planner: %s", carry_out(home, action, choice))


def prepare_gate() -> None:
    """Now, and not on a turn's thread: two threads importing pydantic can leave Hermes a half-loaded module."""
    try:
        if hasattr(_gate, "sessions"):
            _gate.sessions()
    except (Exception, SystemExit) as error:
        log.warning("planner: the gate is armed, but cannot queue what it holds: %r", error)


def _take_all_arguments(parser: argparse.ArgumentParser) -> None:
    # With no prefix to look for, Hermes's parser leaves even --help to ours.
    parser.prefix_chars = "\0"
    parser.add_argument("planner_arguments", nargs=argparse.REMAINDER)


def _run_command(options: argparse.Namespace) -> None:
    from .cli import main

    # Hermes drops a handler's return value.
    sys.exit(main(options.planner_arguments, "hermes planner"))


def _run_in_chat(arguments: str) -> object:
    if _gate and arguments == "gate" and os.environ.get(ORDER_VARIABLE):
        return str(_gate.condition())
    from ..execution.installed.host import is_at_the_classic_prompt
    from .commands.chat import answer

    return answer(arguments, is_at_the_classic_prompt(), _message.get())
