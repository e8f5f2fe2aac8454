"""`demote`: one rung down. It needs no evidence, no gate and no sound config."""

import argparse
from pathlib import Path
from typing import Any

from ...execution.authority import changes
from ...execution.storage.home import hermes_home
from ...policy.authority.ladder import below
from ..authority.arguments import BY_COMMAND, add_options, announce, authority_folder, is_read
from ..terminal.person import operator


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("capability", metavar="CAPABILITY", help="as `report` names it, such as read_file")
    add_options(parser)
    parser.set_defaults(force=False)


def run(options: argparse.Namespace) -> int:
    folder = authority_folder()
    if is_read(options.capability, changes.at_most(folder), folder):
        return announce(_demote_read(folder, options.capability, options.reason), options)
    from ..authority import writes

    return announce(writes.demote(hermes_home(), options), options)


def _demote_read(folder: Path, capability: str, reason: str | None) -> dict[str, Any]:
    with changes.deciding(folder):
        rung = changes.at_most(folder).rung_of(capability)
        moved = {"capability": capability, "from": rung, "to": below(rung) or rung, "forced": False}
        if not (lower := below(rung)):
            summary = f"{capability} already stands at shadow, the lowest rung"
            return {**moved, "receipt": None, "summary": summary, "problems": []}
        change = changes.Change(
            verb="demote",
            actor=operator(),
            reason=reason or BY_COMMAND,
            evidence=[{"source": "operator", "command": "demote"}],
            capability=capability,
            rung=lower,
            previous=rung,
        )
        receipt, problems = changes.narrow(folder, change)
    return {**moved, "receipt": receipt, "summary": f"{capability}: {rung} -> {lower}", "problems": problems}
