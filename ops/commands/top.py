"""`top`: Hermes's processes, their trees and their memory. Memory is PSS in bytes, so the figures add up."""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ...execution.storage.home import hermes_home
from ..reaper.activity import ActivityCheck
from ..reaper.decisions import surplus_copies
from ..reaper.memory import tightest_limit
from ..reaper.processes import Process
from ..reaper.programs import shown
from ..reaper.scan import Branch, Hermes, ProcessScan
from ..terminal.output import one_line, print_json, table
from ..terminal.quantities import duration, size


@dataclass
class Row:
    pid: int
    kind: str
    command: str
    pss: int | None
    children: Sequence["Row"]
    tree_pss: int | None = None
    terminal: str | None = None
    idle_seconds: int | None = None
    busy: str | None = None


def run(options: argparse.Namespace) -> int:
    scan = ProcessScan(hermes_home())
    activity = ActivityCheck(scan, time.time())
    rows = [*(_hermes_row(each, activity) for each in scan.hermes), *(_branch_row(s, "stray mcp") for s in scan.strays)]
    branches = [*(branch for hermes in scan.hermes for branch in hermes.branches), *scan.strays]
    memory = {
        "hermes": sum(row.tree_pss or 0 for row in rows),
        "mcp": sum(branch.pss for branch in branches if branch.role in ("mcp", "watchdog")),
        "proxy": sum(row.pss or 0 for row in rows if row.kind == "proxy"),
        "layer": sum(branch.pss for branch in branches if branch.role == "read worker"),
    }
    limit = tightest_limit([Path("/proc/self/cgroup").read_text(), *(h.process.text("cgroup") for h in scan.hermes)])
    unreadable = [process.pid for process in scan.unreadable]
    if options.json:
        found = {"processes": list(map(asdict, rows)), "unreadable": unreadable}
        print_json({"schema": 1, **found, "memory": {**memory, "limit": limit._asdict()}})
        return 0
    header = ("PID", "KIND", "TERMINAL", "IDLE", "PSS", "TREE", "COMMAND")
    print(table([header, *_lines(rows)]) if rows else one_line(f"No Hermes process uses {scan.home}."), end="\n\n")
    totals = [
        ("Hermes in all", size(memory["hermes"]), ""),
        ("  MCP servers", size(memory["mcp"]), ""),
        ("  shared proxy", size(memory["proxy"]), "without its servers"),
        ("  planner layer", size(memory["layer"]), "its read workers; its code inside Hermes counts as Hermes"),
        ("Limit", size(limit.total), f"{limit.source}, {size(limit.used)} in use"),
    ]
    print(table(totals))
    if unreadable:
        print(f"Not counted, since access is denied: pid {', '.join(map(str, unreadable))}")
    return 0


def _hermes_row(hermes: Hermes, check: ActivityCheck) -> Row:
    idle, _, busy = check.activity(hermes) if hermes.kind == "session" else (None, "", None)
    surplus, own = [server for server, _ in surplus_copies(hermes)], hermes.process
    below = [_branch_row(branch, "surplus " * (branch in surplus) + branch.role) for branch in hermes.branches]
    seconds = None if idle is None else int(idle)
    return Row(own.pid, hermes.kind, shown(own.argv), own.pss, below, hermes.pss, own.terminal, seconds, busy)


def _branch_row(branch: Branch, kind: str) -> Row:
    def below(parent: Process) -> list[Row]:
        return [Row(p.pid, "", shown(p.argv), p.pss, below(p)) for p in branch.processes if p.parent == parent.pid]

    # A watchdog's row would only repeat the command of the server beneath it.
    command = "watchdog" if branch.processes[1:] and branch.head.argv != branch.command else shown(branch.head.argv)
    return Row(branch.head.pid, kind, command, branch.head.pss, below(branch.head), branch.pss)


def _lines(rows: Sequence[Row], indent: str = "", mark: str = "") -> Iterator[tuple[object, ...]]:
    for row in rows:
        idle = "" if row.idle_seconds is None else "at work" if row.busy else duration(row.idle_seconds)
        tree = "" if row.tree_pss is None else size(row.tree_pss)
        command = one_line(row.command if row.kind else mark + row.command, 80)
        yield row.pid, indent + row.kind, row.terminal or "", idle, size(row.pss), tree, command
        yield from _lines(row.children, "  ", "└ " if row.kind else f"  {mark}")
