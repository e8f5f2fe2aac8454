"""`demote`: one rung down. It needs no evidence, no gate and no sound config."""

import argparse
from pathlib import Path
from typing import Any

from ...execution import moves
from ...execution.home import hermes_home
from ...policy.ladder import below
from ..moving import BY_COMMAND, add_options, announce, authority_folder, is_read
from ..person import operator


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("capability", metavar="CAPABILITY", help="as `report` names it, such as read_file")
    add_options(parser)
    parser.set_defaults(force=False)


def run(options: argparse.Namespace) -> int:
    folder = authority_folder()
    if is_read(options.capability, moves.at_most(folder), folder):
        return announce(_demote_read(folder, options.capability, options.reason), options)
    from ..orders import lanes

    return announce(lanes.demote(hermes_home(), options), options)


def _demote_read(folder: Path, capability: str, reason: str | None) -> dict[str, Any]:
    with moves.deciding(folder):
        rung = moves.at_most(folder).rung_of(capability)
        moved = {"capability": capability, "from": rung, "to": below(rung) or rung, "forced": False}
        if not (lower := below(rung)):
            summary = f"{capability} already stands at shadow, the lowest rung"
            return {**moved, "receipt": None, "summary": summary, "problems": []}
        change = moves.Change(
            verb="demote",
            actor=operator(),
            reason=reason or BY_COMMAND,
            evidence=[{"source": "operator", "command": "demote"}],
            capability=capability,
            rung=lower,
            previous=rung,
        )
        receipt, problems = moves.narrow(folder, change)
    return {**moved, "receipt": receipt, "summary": f"{capability}: {rung} -> {lower}", "problems": problems}
