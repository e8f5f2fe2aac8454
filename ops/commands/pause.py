"""`pause`: no reads in any running Hermes, from its next turn on."""

import argparse

from ...execution.authority import changes
from ..authority.arguments import BY_COMMAND, add_options, announce, authority_folder
from ..terminal.person import operator

configure = add_options


def run(options: argparse.Namespace) -> int:
    folder = authority_folder()
    evidence = [{"source": "operator", "command": "pause"}]
    change = changes.Change(verb="pause", actor=operator(), reason=options.reason or BY_COMMAND, evidence=evidence)
    with changes.deciding(folder):
        receipt, problems = (
            (None, []) if (was_paused := changes.is_firmly_paused(folder)) else changes.narrow(folder, change)
        )
    summary = "Already paused" if was_paused else "Paused: from their next turn, running agents get no briefing"
    return announce({"paused": True, "receipt": receipt, "summary": summary, "problems": problems}, options)
