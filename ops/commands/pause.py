"""`pause`: no reads in any running Hermes, from its next turn on."""

import argparse

from ...execution import moves
from ..moving import BY_COMMAND, add_options, announce, authority_folder
from ..person import operator

configure = add_options


def run(options: argparse.Namespace) -> int:
    folder = authority_folder()
    evidence = [{"source": "operator", "command": "pause"}]
    change = moves.Change(verb="pause", actor=operator(), reason=options.reason or BY_COMMAND, evidence=evidence)
    with moves.deciding(folder):
        receipt, problems = (
            (None, []) if (was_paused := moves.is_firmly_paused(folder)) else moves.narrow(folder, change)
        )
    summary = "Already paused" if was_paused else "Paused: from their next turn, running agents get no briefing"
    return announce({"paused": True, "receipt": receipt, "summary": summary, "problems": problems}, options)
