"""`status`: the flags, roots and confinement in force."""

import argparse
import os
from typing import Any

from ...execution.storage.home import hermes_home
from ..doctor.status import gather
from ..terminal.output import add_json_option, one_line, print_json, table

MAX_ROOTS_SHOWN = 8
_ENABLE = "hermes plugins enable planner --no-allow-tool-override"


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    state = gather(hermes_home(), os.getcwd())
    if options.json:
        print_json(state)
        return 0
    print(table(_rows(state)))
    for problem in state["problems"]:
        print(f"! {one_line(problem)}")
    return 0


def _rows(state: dict[str, Any]) -> list[tuple[str, str]]:
    live, flags = state["live"], list(state["shell_flags"])
    if state["gates_all"]:
        flags = [*(name for name in flags if name != "WRITE"), "WRITE=all"]
    rows = [
        ("Planner", state["version"] + ("" if state["enabled"] else f", not enabled in Hermes; run: {_ENABLE}")),
        ("Hermes's home", state["home"]),
        ("Flags in .env or this shell", ", ".join(flags) or "none"),
        (
            "Flags of the newest live turn",
            f"{', '.join(live['flags'])} ({live['platform']}, {live['time'][:19]} UTC)"
            if live
            else "no turn on record",
        ),
    ]
    if live:
        rows.append(("  its decision", f"{live['decision']}: {live['reason']}"))
        rows.append(("  its roots", _roots(live["roots"])))
        rows.append(("Recent turns", ", ".join(f"{count} {name}" for name, count in state["recent_turns"].items())))
    if confinement := state.get("confinement"):
        confined = f"Landlock ABI {confinement['landlock_abi']} and seccomp"
        rows.append(("Confinement", confined if confinement["confined"] else "unavailable"))
    if "roots" in state:
        rows.append(("Roots from this directory", _roots(state["roots"])))
        rows.append(("Briefings go to", ", ".join(state["platforms"]) or "no platform"))
        rows.append(("Deadline", f"{state['deadline_ms']} ms"))
        rows.append(("Turns' detail kept", f"the newest {state['receipt_detail_mb']:g} MB; every decision stays"))
        rows.append(("Rungs", ", ".join(f"{name} {rung}" for name, rung in state["rungs"].items())))
    return [*rows, *((name.capitalize(), report["summary"]) for name, report in state["parts"].items())]


def _roots(roots: list[str]) -> str:
    more = f" and {len(roots) - MAX_ROOTS_SHOWN} more" if len(roots) > MAX_ROOTS_SHOWN else ""
    return (", ".join(roots[:MAX_ROOTS_SHOWN]) or "none") + more
