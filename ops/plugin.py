"""What the plugin registers with Hermes."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..planner.tool_names import UNGATED, option_in_read
from ..policy.flags import PREFIX, Flags

if TYPE_CHECKING:
    from ..execution.hermes.gate import Gate

# `run` sets this for the Hermes that it starts. It needs no flag, so no `.env` can turn that gate off.
ORDER_VARIABLE = f"{PREFIX}ORDER"
_HELD = "HELD, NOT RUN: the write gate did not load, so it holds every write. Tell the user to see Hermes's log."
log = logging.getLogger("hermes_planner")
_gate: "Gate | None" = None


def register_commands(ctx: Any) -> None:
    ctx.register_cli_command("planner", "Plan turns, and read the record", _take_all_arguments, _run_command)
    # Registering one makes Hermes import its prompt library, which a one-shot run has no use for.
    if not {"-z", "--oneshot"}.intersection(sys.argv):
        ctx.register_command("planner", partial(_run_in_chat, ctx), "Show the planner's status and held writes")


def register_hooks(ctx: Any, flags: Flags) -> None:
    from ..execution.dependencies import missing_dependencies

    if remedy := missing_dependencies():
        log.warning("planner: %s", remedy)
    elif sys.argv[1:2] != ["planner"]:
        try:
            # Imported here and not on a thread: two threads importing pydantic can leave Hermes a half-loaded module.
            from ..execution.hermes.adapter import attach

            adapter = attach(ctx, flags)
        except (Exception, SystemExit) as error:
            # Hermes may unload a plugin whose `register` raises, and the gate with it.
            log.warning("planner: the layer stays off: %r", error)
            return
        if _gate:
            _gate.plan_of = adapter.plan_of


def arm_gate(ctx: Any, flags: Flags) -> None:
    global _gate
    order = os.environ.get(ORDER_VARIABLE) or None
    if not (order or flags.gates_all) or sys.argv[1:2] == ["planner"]:
        return
    try:
        from ..execution.hermes.gate import Gate, arm

        # Hermes can register plugins anew, and the gate must not forget its conversations.
        _gate = arm(ctx, _gate or Gate(order))
    except (Exception, SystemExit) as error:
        log.warning("planner: the write gate did not load, so every write is held: %r", error)
        ctx.register_hook("pre_tool_call", _block_writes)
        ctx.register_middleware("tool_execution", _run_only_reads)


def _block_writes(tool_name: str = "", args: Any = None, **_: Any) -> dict[str, str] | None:
    # Viewing a skill can run the commands in it.
    is_read = tool_name in UNGATED - {"skill_view"} and not option_in_read(tool_name, args)
    return None if is_read else {"action": "block", "message": _HELD}


def _run_only_reads(next_call: Callable[[Any], Any], tool_name: str = "", args: Any = None, **_: Any) -> Any:
    return json.dumps({"error": _HELD}) if _block_writes(tool_name, args) else next_call(args)


def _take_all_arguments(parser: argparse.ArgumentParser) -> None:
    # With no prefix to look for, Hermes's parser leaves even --help to ours.
    parser.prefix_chars = "\0"
    parser.add_argument("planner_arguments", nargs=argparse.REMAINDER)


def _run_command(options: argparse.Namespace) -> None:
    from .cli import main

    # Hermes drops a handler's return value.
    sys.exit(main(options.planner_arguments, "hermes planner"))


def _run_in_chat(ctx: Any, arguments: str) -> str:
    if _gate and arguments == "gate" and os.environ.get(ORDER_VARIABLE):
        return _gate.condition()
    from .chat import answer

    return answer(arguments, is_local=_is_local_terminal(ctx))


def _is_local_terminal(ctx: Any) -> bool:
    """Only Hermes's own prompt sets `_cli_ref`. A gateway, even one started in a terminal, has other senders."""
    return getattr(getattr(ctx, "_manager", None), "_cli_ref", None) is not None and os.isatty(0)
