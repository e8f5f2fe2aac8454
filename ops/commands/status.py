"""`status`: whether the layer is on, and the state of each part."""

import argparse
import os

from ...execution.storage.home import hermes_home
from ..doctor.status import gather, headline
from ..terminal.output import print_json, print_lines, table
from ..version import VERSION


def run(options: argparse.Namespace) -> int:
    status = gather(hermes_home(), os.getcwd())
    if not options.json:
        print_lines(*headline(status), "")
        print(table((name.capitalize(), part.summary) for name, part in status.parts.items()))
        print_lines(*(f"! {problem}" for problem in status.problems))
        return 0
    parts = {name: {"summary": p.summary, "problems": p.problems, **p.facts} for name, p in status.parts.items()}
    found = {"schema": 1, "version": VERSION, "home": str(status.home), "headline": headline(status)}
    flags = {"shell_flags": status.flags.in_force(), "gates_all": status.flags.gates_all}
    state = {name: getattr(status, name) for name in ("enabled", "paused", "rungs", "recent_turns", "problems")}
    print_json({**found, **flags, **state, "parts": parts})
    return 0
