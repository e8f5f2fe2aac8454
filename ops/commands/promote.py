"""`promote`: one rung up, on evidence."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...execution.authority import changes
from ...execution.authority.promotable import NO_SHELL, readers, why_not_promotable
from ...execution.authority.state import current
from ...execution.authority.track_record import record_for_promotion, threshold_as_evidence
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import hermes_home
from ...execution.write.queue import WriteQueue
from ...planner.errors import PlannerError, Refusal
from ...policy.authority.ladder import above
from ...policy.authority.thresholds import shortfalls
from ..authority import writes
from ..authority.arguments import add_options, announce, authority_folder, is_read
from ..terminal.person import operator

_GATE_FAILS = "a passing gate (`eval` shows what fails)"
_MOVED = "was moved while the gate ran; look at `report`, then try again"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("capability", metavar="CAPABILITY", help="as `report` names it, such as session_search")
    parser.add_argument("--force", action="store_true", help="override the record, but not the gate; needs --reason")
    add_options(parser)
    writes.configure(parser)


def run(options: argparse.Namespace) -> int:
    if options.force and not options.reason:
        raise PlannerError("--force needs --reason, which goes on record")
    folder = authority_folder()
    promote = _promote_read if is_read(options.capability, current(folder), folder) else _promote_write
    return announce(promote(folder, options), options)


def _promote_read(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    capability = options.capability
    if options.paths or options.lifetime:
        raise PlannerError(f"--path and --for describe a lane for writes, and {capability} is a read; leave them out")
    if obstacle := why_not_promotable(capability, readers(folder)):
        raise Refusal(f"{capability} stays at shadow: {obstacle}")
    before_gate = changes.strictly(folder)
    rung = before_gate.rung_of(capability)
    if not (higher := above(rung)):
        raise Refusal(f"{capability} already stands at brief, the highest rung for a read")
    # The gate takes seconds. It runs before the lock, which must never keep a pause waiting.
    too_soon = shortfalls(record_for_promotion(ReceiptStore(folder), before_gate, capability).share, higher)
    gates = [] if too_soon and not options.force else [_run_gate()]
    with changes.deciding(folder):
        authority = changes.strictly(folder)
        if authority.rung_of(capability) != rung:
            raise Refusal(f"{capability} {_MOVED}")
        record = record_for_promotion(ReceiptStore(folder), authority, capability)
        lacking = shortfalls(record.share, higher)
        change = changes.Change(
            verb="promote",
            actor=operator(),
            reason=options.reason or f"the gate passes, and the record clears the bar for {higher}",
            evidence=[*gates, record.as_evidence(), threshold_as_evidence(higher)],
            capability=capability,
            rung=higher,
            previous=rung,
            forced=options.force and bool(lacking),
        )
        missing = [_GATE_FAILS for gate in gates if not gate["passed"]] + ([] if options.force else lacking or too_soon)
        if missing:
            reason = f"{capability} stays at {rung}; for {higher} it needs {' and '.join(missing)}"
            changes.record_refusal(folder, replace(change, reason=reason, rung=rung, forced=False))
            raise Refusal(reason)
        receipt = changes.widen(folder, change)
    summary = f"{capability}: {rung} -> {higher}" + (", forced" if change.forced else "")
    moved = {"capability": capability, "from": rung, "to": higher, "forced": change.forced}
    return {**moved, "receipt": receipt, "summary": summary, "problems": [authority.halt] if authority.halt else []}


def _promote_write(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    gates, rungs = [], WriteQueue(hermes_home()).rungs
    standing = rungs.of(options.capability)

    def pass_gate() -> None:
        gates.append(_run_gate())
        if not gates[0]["passed"]:
            raise Refusal(f"{options.capability} stays where it is; it needs {_GATE_FAILS}")
        if rungs.of(options.capability) != standing:
            raise Refusal(f"{options.capability} {_MOVED}")

    try:
        return writes.promote(hermes_home(), options, pass_gate)
    except Refusal as refusal:
        change = changes.Change(
            verb="promote", actor=operator(), reason=str(refusal), evidence=gates, capability=options.capability
        )
        changes.record_refusal(folder, change)
        if options.capability == "terminal":
            raise Refusal(f"{refusal}; and {NO_SHELL}") from refusal
        raise


def _run_gate() -> dict[str, Any]:
    from ...evals.golden.suite import SHIPPED, run_suite
    from ...execution.sandbox.confine import available_confinement

    if sys.stderr.isatty():
        print("Running the golden cases first. That takes a few seconds.", file=sys.stderr)
    # The cases read only their own scratch files, so a kernel that cannot confine them need not bar a promotion.
    confined = not available_confinement().problem
    report = run_suite(suite=SHIPPED, unconfined=not confined)
    return {"source": "gate", "passed": report.passed, "cases": len(report.results), "confined": confined}
