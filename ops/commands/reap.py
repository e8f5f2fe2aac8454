"""`reap`: ends abandoned sessions and orphaned MCP servers, now or on a schedule."""

import argparse
import shlex
import sys
from pathlib import Path

from ...execution.storage.home import hermes_home, require_folder
from ...planner.errors import PlannerError
from ..reaper.decisions import Limits, ReapDecision
from ..reaper.health import PERIOD_MINUTES
from ..reaper.run import ReapRun, apply, dry_run
from ..terminal.output import print_json, report, table
from ..terminal.quantities import duration, parse_duration, parse_size, size

# A terminal's access time moves only every 8 s, so shorter pauses cannot be told from typing.
_SHORTEST_IDLE = "15s"
# Nobody looks at a dry run before a scheduled run, so it leaves more time to read an answer.
_SCHEDULED_MIN_IDLE = "10m"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--apply", action="store_true", help="end the targets; without it, only list them")
    parser.add_argument("--idle", default="6h", metavar="TIME", help="end sessions idle this long (default: 6h)")
    parser.add_argument("--max-memory", metavar="SIZE", help="end more sessions, longest idle first, until Hermes fits")
    parser.add_argument(
        "--min-idle",
        metavar="TIME",
        help=f"--max-memory spares sessions idle less (default: {_SHORTEST_IDLE}; scheduled: {_SCHEDULED_MIN_IDLE})",
    )
    parser.add_argument("--surplus", action="store_true", help="also end surplus copies of an MCP server")
    scheduling = parser.add_mutually_exclusive_group()
    scheduling.add_argument("--install-cron", action="store_true", help="run with --apply and these options regularly")
    scheduling.add_argument("--remove-cron", action="store_true", help="remove that schedule")


def run(options: argparse.Namespace) -> int:
    if options.max_memory is None and options.min_idle is not None:
        raise PlannerError("--min-idle only limits --max-memory; give both, or use --idle")
    if options.min_idle is None:
        options.min_idle = _SCHEDULED_MIN_IDLE if options.install_cron else _SHORTEST_IDLE
    limits = Limits(
        idle=_idle_time("--idle", options.idle),
        max_memory=None if options.max_memory is None else parse_size(options.max_memory),
        min_idle=_idle_time("--min-idle", options.min_idle),
        surplus=options.surplus,
    )
    if options.remove_cron:
        return _schedule(hermes_home(), None, options.json)
    home, arguments = require_folder(hermes_home()), _limit_arguments(options)
    if options.install_cron:
        return _schedule(home, arguments, options.json)
    result = apply(home, limits, _as_typed(arguments)) if options.apply else dry_run(home, limits)
    # A scheduler delivers whatever is printed.
    if options.json:
        print_json(result.as_json())
    elif result.targets or not result.applied or sys.stdout.isatty():
        _show(result)
    return 1 if result.survivors else 0


def _limit_arguments(options: argparse.Namespace) -> list[str]:
    """The limits as a schedule repeats them and a receipt records them."""
    arguments = ["--idle", options.idle.strip()]
    if options.max_memory:
        arguments += ["--max-memory", options.max_memory.strip(), "--min-idle", options.min_idle.strip()]
    return [*arguments, "--surplus"] if options.surplus else arguments


def _as_typed(arguments: list[str]) -> str:
    return shlex.join(["reap", "--apply", *arguments])


def _idle_time(option: str, text: str) -> float:
    if (seconds := parse_duration(text)) < parse_duration(_SHORTEST_IDLE):
        raise PlannerError(f"{option} {text} cannot be told from a pause in typing; give at least {_SHORTEST_IDLE}")
    return seconds


def _show(result: ReapRun) -> None:
    for title, decisions in (("Ended" if result.applied else "Would end", result.targets), ("Spared", result.spared)):
        if decisions:
            print(f"{title}:\n{table(map(_row, decisions), indent='  ')}")
    freed = size(sum(target.pss for target in result.targets))
    if not result.targets:
        print(f"Nothing to end at --idle {duration(result.limits.idle)}.")
    elif result.survivors:
        print(f"Still running after KILL, or not ours to signal: pid {', '.join(map(str, result.survivors))}.")
    else:
        print(f"Freed {freed}." if result.applied else f"This was a dry run. --apply would free {freed}.")
    if result.over_limit:
        print(f"What is spared is still {size(result.over_limit)} over --max-memory.")


def _row(decision: ReapDecision) -> tuple[object, ...]:
    below = len(decision.processes) - 1
    return decision.head.pid, decision.kind, f"+{below} below" if below else "", size(decision.pss), decision.reason


def _schedule(home: Path, arguments: list[str] | None, as_json: bool) -> int:
    """Installs the schedule with these limits, or removes it."""
    from ..reaper import schedule

    done: dict[str, object]
    if arguments is None:
        done = {"removed": schedule.remove(home)}
        text = "The schedule is removed." if done["removed"] else "Nothing was scheduled."
    else:
        by, note = schedule.install(home, arguments)
        done = {"by": by, "every_minutes": PERIOD_MINUTES, "arguments": arguments, "note": note or None}
        text = f"`{_as_typed(arguments)}` runs every {PERIOD_MINUTES} minutes by {by}. {note}".strip()
    report(as_json, done, text)
    return 0
