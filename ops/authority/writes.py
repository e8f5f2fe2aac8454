"""`promote` and `demote` for write capabilities: propose, act, trust."""

import argparse
import os
import time
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any

from ...execution.receipts.entry import Entry, new_receipt_id
from ...execution.receipts.store import StoreError
from ...execution.storage.toml_files import load_settings
from ...execution.write.entries import moment
from ...execution.write.protected import protected_folders
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Action
from ...execution.write.targets import is_plain
from ...planner.errors import PlannerError, Refusal
from ...policy.authority.scope import is_within
from ...policy.authority.trust import MAX_TRUST_S, STILL_HELD, WriteRung, is_document, path_refusal
from ...policy.authority.writes import FILE_TOOLS
from ..terminal.person import operator
from ..terminal.quantities import parse_duration

DEFAULT_LIFETIME = "7d"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--path", action="append", dest="paths", metavar="PATH", help="a trusted lane's folder or file")
    parser.add_argument(
        "--for", dest="lifetime", metavar="TIME", help=f"how long it lasts (default: {DEFAULT_LIFETIME}; at most 30d)"
    )


def promote(home: Path, options: argparse.Namespace, pass_gate: Callable[[], object]) -> dict[str, Any]:
    """`pass_gate` takes seconds, so it is called last. It raises if the gate fails."""
    queue, capability = WriteQueue(home), options.capability
    if options.force and not (options.reason or "").strip():
        raise PlannerError("--force needs --reason, which goes on record")
    if queue.rungs.of(capability).rung == "propose":
        if options.paths:
            raise Refusal(f"{capability} stands at propose, and climbs one rung at a time; promote it without --path")
        pass_gate()
        return move(queue, capability, WriteRung(), "promote", options.reason or "the operator's command")
    if capability not in FILE_TOOLS:
        raise Refusal(f"{capability} stays at act: a trusted lane covers only {' and '.join(FILE_TOOLS)}")
    lane = WriteRung(rung="trust", paths=_paths(home, options.paths), expires=time.time() + _seconds(options.lifetime))
    approvals = _approvals(queue, capability, lane.paths)
    needed = load_settings(queue.folder).writes.lane_approvals
    unproven = [path for path, ids in approvals.items() if len(ids) < needed]
    if unproven and not options.force:
        raise Refusal(
            f"a lane needs {needed} approvals of {capability} in {unproven[0]} with no rejection since, "
            f"and the record has {len(approvals[unproven[0]])}"
        )
    pass_gate()
    if _approvals(queue, capability, lane.paths) != approvals:
        raise Refusal(f"a call of {capability} was decided while the gate ran; look at `receipts`, then try again")
    evidence = [f"approved in {path}: {', '.join(ids[:20]) or 'nothing'}" for path, ids in approvals.items()]
    reason = options.reason or "a record of approvals without a rejection"
    return move(queue, capability, lane, "promote", reason, evidence, forced=bool(unproven))


def demote(home: Path, options: argparse.Namespace) -> dict[str, Any]:
    queue = WriteQueue(home)
    rung = queue.rungs.of(options.capability).rung
    if rung == "propose":
        summary = f"{options.capability} already stands at propose, the lowest rung for a write"
        unmoved = {"capability": options.capability, "from": rung, "to": rung, "forced": False}
        return {**unmoved, "receipt": None, "summary": summary}
    lower = WriteRung(rung="act" if rung == "trust" else "propose")
    return move(queue, options.capability, lower, "demote", options.reason or "the operator's command")


def move(
    queue: WriteQueue,
    capability: str,
    standing: WriteRung,
    verb: str,
    reason: str,
    evidence: list[str] | None = None,
    forced: bool = False,
) -> dict[str, Any]:
    receipt, before = new_receipt_id(), queue.rungs.of(capability).rung
    change: dict[str, Any] = {"from": before, "to": standing.rung, "forced": forced}
    summary = f"{capability}: {before} -> {standing.rung}"
    if standing.rung == "trust":
        change |= {"paths": list(standing.paths), "expires": moment(standing.expires)}
        summary += f", in {', '.join(standing.paths)} until {change['expires']}. {STILL_HELD}"
    opening = Entry.opening(
        receipt,
        actor=operator(),
        capability=verb,
        asked=f"{verb} {capability}",
        rung=standing.rung,
        evidence=evidence or [],
        decision=verb,
        reason=reason,
        dry_run=False,
        subject=capability,
        **change,
    )
    # Authority widens only on record, and narrows even when the record cannot be written.
    if verb == "promote":
        queue.receipts.append(opening)
    queue.rungs.set(capability, standing.model_copy(update={"receipt": receipt}))
    moved = {"capability": capability, **change, "receipt": receipt, "summary": summary}
    try:
        queue.receipts.settle(opening, "done")
    except StoreError as error:
        if verb == "promote":
            return moved | {"problems": [f"its receipt stays open: {error}"]}
        return moved | {"receipt": None, "problems": [f"it left no receipt: {error}"]}
    return moved


def _paths(home: Path, given: list[str] | None) -> tuple[str, ...]:
    if not given or not all(given):
        raise Refusal("a trusted lane names its paths; add --path FOLDER")
    paths = tuple(dict.fromkeys(os.path.realpath(os.path.expanduser(path)) for path in given))
    for path in paths:
        refusal = path_refusal(path, protected_folders(home), os.path.realpath(Path.home()))
        if os.path.isfile(path) and not (is_document(path) and is_plain(path)):
            refusal = refusal or "a lane covers only documents and data, so a write to it would stay held"
        if refusal or not os.path.exists(path):
            raise Refusal(f"a lane cannot cover {path}: {refusal or 'it does not exist'}")
    return paths


def _seconds(lifetime: str | None) -> float:
    seconds = parse_duration(lifetime or DEFAULT_LIFETIME)
    if not 0 < seconds <= MAX_TRUST_S:
        raise PlannerError("--for must be above zero and at most 30d")
    return seconds


def _approvals(queue: WriteQueue, capability: str, paths: tuple[str, ...]) -> dict[str, list[str]]:
    """For each path, the approved writes in it since the capability was last rejected anywhere."""
    streak = list(takewhile(lambda action: action.state == "done", queue.decisions_on(capability)))
    return {path: [action.id for action in streak if _wrote_in(path, action)] for path in paths}


def _wrote_in(path: str, action: Action) -> bool:
    return any(is_within(target.real, path) for target in action.preview.targets)
