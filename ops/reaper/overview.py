"""What `top` reports. Memory is PSS in bytes, so the figures add up."""

import time
from pathlib import Path
from typing import Any

from . import programs
from .activity import ActivityCheck
from .decisions import surplus_copies
from .memory import tightest_limit
from .scan import ProcessScan
from .terminal import terminal_of
from .trees import Branch, Hermes


def overview(home: Path) -> dict[str, Any]:
    scan = ProcessScan(home)
    activity_check = ActivityCheck(scan, time.time())
    groups = [Path("/proc/self/cgroup").read_text(), *(hermes.process.text("cgroup") for hermes in scan.hermes)]
    branches = [branch for hermes in scan.hermes for branch in hermes.branches]
    return {
        "schema": 1,
        "processes": [_describe(hermes, activity_check) for hermes in scan.hermes],
        "strays": [_describe_branch(stray) for stray in scan.strays],
        "unreadable": [process.pid for process in scan.unreadable],
        "memory": {
            "hermes": scan.pss,
            "mcp": sum(branch.pss for branch in (*branches, *scan.strays) if branch.role in ("mcp", "watchdog")),
            "layer": sum(branch.pss for branch in branches if branch.role == "read worker"),
            "proxy": sum(hermes.process.pss or 0 for hermes in scan.hermes if hermes.kind == "proxy"),
            "limit": tightest_limit(groups)._asdict(),
        },
    }


def _describe(hermes: Hermes, activity_check: ActivityCheck) -> dict[str, Any]:
    idle, _, busy = activity_check.activity(hermes) if hermes.kind == "session" else (None, "", None)
    surplus = [server for server, _ in surplus_copies(hermes)]
    return {
        "pid": hermes.process.pid,
        "kind": hermes.kind,
        "command": programs.shown(hermes.process.argv),
        "terminal": terminal_of(hermes.process),
        "idle_seconds": None if idle is None else int(idle),
        "busy": busy,
        "pss": hermes.process.pss,
        "tree_pss": hermes.pss,
        "children": [_describe_branch(branch, branch in surplus) for branch in hermes.branches],
    }


def _describe_branch(branch: Branch, is_surplus: bool = False) -> dict[str, Any]:
    return {
        "pid": branch.head.pid,
        "role": branch.role,
        "command": programs.shown(branch.command),
        "surplus": is_surplus,
        "tree_pss": branch.pss,
        "processes": [
            {"pid": each.pid, "parent": each.parent, "command": programs.shown(each.argv), "pss": each.pss}
            for each in branch.processes
        ],
    }
