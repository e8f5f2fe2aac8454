"""The options and the output that `promote`, `demote`, `pause` and `resume` share."""

import argparse

from ...execution.authority.records import ChangeResult
from ...policy.authority.ladder import label
from ...policy.authority.trust import STAYS_HELD
from ..terminal.output import add_json_option, one_line, print_json
from ..terminal.person import own_name

MAX_REASON_CHARS = 2_000
BY_COMMAND = "the operator's command"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", type=_reason, metavar="TEXT", help="why; it goes into the receipt")
    add_json_option(parser)


def announce(result: ChangeResult, options: argparse.Namespace) -> int:
    change, summary = result.change, _summary(result)
    if not options.json:
        print(one_line(summary) + (f" (receipt {result.receipt})" if result.receipt else ""))
        for problem in result.problems:
            print(f"! {one_line(problem)}")
        return 0
    rungs = {"capability": change.capability, "from": change.previous, "to": change.rung}
    scope = change.model_dump(include={"forced", "paths", "expires"}, exclude_none=True)
    facts = rungs | scope if change.rung else {"paused": change.decision == "pause"}
    print_json({**facts, "receipt": result.receipt, "summary": summary, "problems": result.problems})
    return 0


def _summary(result: ChangeResult) -> str:
    change = result.change
    if not (change.rung and change.previous):
        if not result.was_needed:
            return "Already paused" if change.decision == "pause" else "The planner is not paused, so nothing changed"
        if change.decision == "pause":
            return (
                "Paused. Hermes and its jobs go on as usual, with no routines, triggers or reading ahead. "
                "If the write gate is on, it now also holds commands that ran unasked. "
                f"`{own_name()} resume` ends the pause"
            )
        return "Resumed. Routines, triggers and reading ahead work as they did before the pause"
    if not result.was_needed:
        return f"{change.capability} is already at {label(change.rung)}, the lowest rung for it"
    forced = ", forced" if change.forced else ""
    scope = f", in {', '.join(change.paths)} until {change.expires}. {STAYS_HELD}" if change.paths else ""
    return f"{change.capability}: {label(change.previous)} -> {label(change.rung)}{forced}{scope}"


def _reason(text: str) -> str:
    if len(text) > MAX_REASON_CHARS:
        raise argparse.ArgumentTypeError(f"at most {MAX_REASON_CHARS:,} characters")
    return text.strip()
