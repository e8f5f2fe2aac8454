"""Says how a read and a write each earn their next rung, and keeps the rungs that they have."""

import os
import time
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Literal

import tomli_w

from ...planner.errors import PlannerError, Refusal
from ...planner.records import Record
from ...policy.authority.ladder import Rung, above, label
from ...policy.authority.scope import is_within
from ...policy.authority.thresholds import shortfalls
from ...policy.authority.trust import WriteRung, is_document, path_refusal, trust_lifetime
from ...policy.authority.writes import FILE_TOOLS
from ..authority import state
from ..authority.samples import Grounds
from ..authority.track_record import record_for_promotion, threshold_as_evidence
from ..receipts.store import ReceiptStore
from ..storage.home import data_folder
from ..storage.text_files import replace_file
from ..storage.toml_files import load_settings
from ..write.entries import moment
from ..write.queue import WriteQueue
from ..write.targets import is_plain
from ..write.workspace import protected_folders
from .promotable import NO_SHELL, readers, why_not_promotable

MAX_CITED_APPROVALS = 20
_HEADER = "# Written by promote, demote, pause and resume. An edit by hand can narrow authority, and never widen it.\n"


class Promotion(Record):
    """What `promote` was asked for."""

    capability: str
    actor: str
    reason: str | None = None
    force: bool = False
    paths: tuple[str, ...] = ()
    lifetime_s: float | None = None
    history: Grounds | None = None
    """What Hermes's history shows, if it shows that this guess pays. That stands in for a track record."""


class Change(Record):
    """A promotion, a demotion, a pause or its end, as its receipt has it."""

    decision: Literal["promote", "demote", "pause", "resume", "refuse"] = "promote"
    capability: str = "layer"
    actor: str = ""
    reason: str = ""
    evidence: tuple[Grounds, ...] = ()
    previous: Rung | None = None
    rung: Rung | None = None
    forced: bool | None = None
    paths: tuple[str, ...] | None = None
    expires: str | None = None
    """With `paths`, the scope of `trust`."""


class ReadRungs:
    """The rungs of reads, which are earned by precision and kept in authority.toml, as is the pause."""

    def __init__(self, home: Path) -> None:
        self._folder = data_folder(home)

    def standing(self, name: str) -> tuple[Rung, object]:
        """Its rung, and something that differs after each change to that."""
        authority = state.at_most(self._folder)
        return authority.rung_of(name), authority.changes.get(name)

    def next_rung(self, asked: Promotion) -> tuple[Change, list[str]]:
        """Where a promotion would lead and on what evidence, and what that evidence lacks."""
        name = asked.capability
        if asked.paths or asked.lifetime_s is not None:
            raise PlannerError(f"--path and --for say where a write is trusted, and {name} is a read; leave them out")
        if obstacle := why_not_promotable(name, readers(self._folder)):
            raise Refusal(f"{name} stays at shadow: {obstacle}")
        authority = state.load(self._folder)
        if not (higher := above(authority.rung_of(name))):
            raise Refusal(f"{name} is already at brief, the highest rung for a read")
        if asked.history:
            return Change(rung=higher, evidence=(asked.history,)), []
        record = record_for_promotion(ReceiptStore(self._folder), authority, name)
        evidence = (record.as_evidence(), threshold_as_evidence(higher))
        return Change(rung=higher, evidence=evidence), shortfalls(record.share, higher)

    def save(self, change: Change, receipt: str | None) -> None:
        grants = state.load_grants(self._folder).model_dump()
        if change.rung:
            grants["rungs"][change.capability] = change.rung
        else:
            grants["paused"] = change.decision == "pause"
        replace_file(self._folder / state.GRANTS_FILE, _HEADER + tomli_w.dumps(grants))


class WriteRungs:
    """The rungs of writes, which are earned by approvals and kept in queue.db."""

    def __init__(self, home: Path) -> None:
        self.queue = WriteQueue(home)

    def standing(self, name: str) -> tuple[Rung, object]:
        return (stored := self.queue.rungs.of(name)).rung, stored.receipt

    def next_rung(self, asked: Promotion) -> tuple[Change, list[str]]:
        """Where a promotion would lead. From `trust` it leads to `trust` again, with new paths and a new end."""
        name = asked.capability
        if self.standing(name)[0] == "propose":
            if asked.paths:
                raise Refusal(f"{name} is at propose, and rises one rung at a time; promote it without --path")
            return Change(rung="act"), []
        if name not in FILE_TOOLS:
            shell = f"; and {NO_SHELL}" if name == "terminal" else ""
            raise Refusal(f"{name} stays at {label('act')}: only {' and '.join(FILE_TOOLS)} can be trusted{shell}")
        expires, paths = moment(time.time() + trust_lifetime(asked.lifetime_s)), self._trustable(asked.paths)
        needed = load_settings(self.queue.folder).writes.trust_approvals
        # The approved writes since the tool was last rejected anywhere.
        streak = list(takewhile(lambda action: action.state == "done", self.queue.decisions_on(name)))
        evidence: list[Grounds] = []
        missing = []
        for path in paths:
            ids = [action.id for action in streak if any(is_within(file.real, path) for file in action.preview.targets)]
            evidence.append({"source": "approvals", "path": path, "actions": [*ids[:MAX_CITED_APPROVALS]]})
            if len(ids) < needed:
                missing.append(f"{needed} approvals in {path} with no rejection since (it has {len(ids)})")
        return Change(rung="trust", evidence=tuple(evidence), paths=paths, expires=expires), missing

    def save(self, change: Change, receipt: str | None) -> None:
        expires = datetime.fromisoformat(change.expires).timestamp() if change.expires else 0
        stored = {"rung": change.rung, "paths": change.paths or (), "expires": expires, "receipt": receipt}
        self.queue.rungs.set(change.capability, WriteRung.model_validate(stored))

    def _trustable(self, given: tuple[str, ...]) -> tuple[str, ...]:
        if not given or not all(given):
            raise Refusal("trust is given for named paths; add --path FOLDER")
        paths = tuple(dict.fromkeys(os.path.realpath(os.path.expanduser(path)) for path in given))
        for path in paths:
            refusal = path_refusal(path, protected_folders(self.queue.home), os.path.realpath(Path.home()))
            if os.path.isfile(path) and not (is_document(path) and is_plain(path)):
                refusal = refusal or "it is no document or data file, so a write to it would stay held"
            if refusal or not os.path.exists(path):
                raise Refusal(f"trust cannot cover {path}: {refusal or 'it does not exist'}")
        return paths
