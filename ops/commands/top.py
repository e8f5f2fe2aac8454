"""`top`: Hermes's processes, their trees and their memory."""

import argparse
from collections.abc import Iterator
from typing import Any

from ...execution.storage.home import hermes_home
from ..reaper.overview import overview
from ..terminal.output import add_json_option, one_line, print_json
from ..terminal.quantities import duration, size
from ..terminal.tables import table

_COMMAND_WIDTH = 80


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    home = hermes_home()
    report = overview(home)
    if options.json:
        print_json(report)
        return 0
    rows = [row for process in report["processes"] for row in _rows(process)]
    rows += [row for stray in report["strays"] for row in _branch_rows(stray, "stray mcp")]
    header = ("PID", "KIND", "TERMINAL", "IDLE", "PSS", "TREE", "COMMAND")
    print(table([header, *rows]) if rows else one_line(f"No Hermes process uses {home}."), end="\n\n")
    memory, limit = report["memory"], report["memory"]["limit"]
    totals = [
        ("Hermes in all", size(memory["hermes"]), ""),
        ("  MCP servers", size(memory["mcp"]), ""),
        ("  shared proxy", size(memory["proxy"]), "without its servers"),
        ("  planner layer", size(memory["layer"]), "its read workers; its code inside Hermes counts as Hermes"),
        ("Limit", size(limit["total"]), f"{limit['source']}, {size(limit['used'])} in use"),
    ]
    print(table(totals))
    if report["unreadable"]:
        print(f"Not counted, since access is denied: pid {', '.join(map(str, report['unreadable']))}")
    return 0


def _rows(process: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    yield (
        process["pid"],
        process["kind"],
        process["terminal"] or "-",
        _idle(process),
        size(process["pss"]),
        size(process["tree_pss"]),
        one_line(process["command"], _COMMAND_WIDTH),
    )
    for child in process["children"]:
        yield from _branch_rows(child, f"  surplus {child['role']}" if child["surplus"] else f"  {child['role']}")


def _idle(process: dict[str, Any]) -> str:
    if process["idle_seconds"] is None:
        return "-"
    return "at work" if process["busy"] else duration(process["idle_seconds"])


def _branch_rows(branch: dict[str, Any], kind: str) -> Iterator[tuple[object, ...]]:
    head, *below = branch["processes"]
    # A watchdog's row would only repeat the command of the server beneath it.
    command = "watchdog" if below and head["command"] != branch["command"] else head["command"]
    yield head["pid"], kind, "", "", size(head["pss"]), size(branch["tree_pss"]), one_line(command, _COMMAND_WIDTH)
    yield from _descendant_rows(head["pid"], below, "└ ")


def _descendant_rows(parent: int, processes: list[dict[str, Any]], indent: str) -> Iterator[tuple[object, ...]]:
    for each in processes:
        if each["parent"] == parent:
            yield each["pid"], "", "", "", size(each["pss"]), "", one_line(indent + each["command"], _COMMAND_WIDTH)
            yield from _descendant_rows(each["pid"], processes, f"  {indent}")
