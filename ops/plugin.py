"""What the plugin registers with Hermes."""

import argparse
import logging
import sys
from typing import Any

from ..policy.flags import Flags


def register_commands(ctx: Any) -> None:
    ctx.register_cli_command("planner", "Plan turns, and read the record", _take_all_arguments, _run_command)
    ctx.register_command("planner", _run_in_chat, "Show the planner's status and totals")


def register_hooks(ctx: Any, flags: Flags) -> None:
    from ..execution.dependencies import missing_dependencies

    if remedy := missing_dependencies():
        logging.getLogger("hermes_planner").warning("planner: %s", remedy)
    elif sys.argv[1:2] != ["planner"]:
        # Imported here and not on a thread: two threads importing pydantic can leave Hermes a half-loaded module.
        from ..execution.hermes.adapter import attach

        attach(ctx, flags)


def _take_all_arguments(parser: argparse.ArgumentParser) -> None:
    # With no prefix to look for, Hermes's parser leaves even --help to ours.
    parser.prefix_chars = "\0"
    parser.add_argument("planner_arguments", nargs=argparse.REMAINDER)


def _run_command(options: argparse.Namespace) -> None:
    from .cli import main

    # Hermes drops a handler's return value.
    sys.exit(main(options.planner_arguments, "hermes planner"))


def _run_in_chat(arguments: str) -> str:
    from .chat import answer

    return answer(arguments)
