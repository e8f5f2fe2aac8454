"""`resume`: undo a pause. It moves no rung."""

import argparse

from ...execution.authority import changes
from ..authority.arguments import BY_COMMAND, add_options, announce, authority_folder
from ..terminal.person import operator

configure = add_options


def run(options: argparse.Namespace) -> int:
    folder = authority_folder()
    with changes.deciding(folder):
        authority = changes.strictly(folder)
        evidence = [{"source": "operator", "command": "resume"}, {"source": "ladder", **authority.rungs}]
        change = changes.Change(verb="resume", actor=operator(), reason=options.reason or BY_COMMAND, evidence=evidence)
        receipt = changes.widen(folder, change) if authority.paused else None
    summary = "Resumed: from their next turn, running agents follow the ladder again" if receipt else "Not paused"
    return announce({"paused": False, "receipt": receipt, "summary": summary, "problems": []}, options)
