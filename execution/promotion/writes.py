"""The ladder's rungs for writes: earned by approvals, and kept in queue.db."""

import os
import time
from contextlib import AbstractContextManager
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from ...planner.errors import PlannerError, Refusal
from ...policy.authority.ladder import Rung, label
from ...policy.authority.scope import is_within
from ...policy.authority.trust import DEFAULT_TRUST_S, MAX_TRUST_S, WriteRung, is_document, path_refusal
from ...policy.authority.writes import FILE_TOOLS
from ..authority.governed import Grounds
from ..authority.records import AuthorityChange, NextStep, Promotion
from ..storage.toml_files import load_settings
from ..write.entries import moment
from ..write.queue import WriteQueue
from ..write.targets import is_plain
from ..write.workspace import protected_folders
from .promotable import NO_SHELL

MAX_CITED_APPROVALS = 20


class WriteAuthority:
    def __init__(self, home: Path) -> None:
        self._queue = WriteQueue(home)

    def rung(self, name: str) -> Rung:
        return self._queue.rungs.of(name).rung

    def last_change(self, name: str) -> object:
        return self._queue.rungs.of(name).receipt

    def next_step(self, asked: Promotion) -> NextStep:
        """At `trust` it is `trust` again, with new paths and a new end."""
        name = asked.capability
        if self.rung(name) == "propose":
            if asked.paths:
                raise Refusal(f"{name} is at propose, and rises one rung at a time; promote it without --path")
            return NextStep(rung="act")
        if name not in FILE_TOOLS:
            shell = f"; and {NO_SHELL}" if name == "terminal" else ""
            raise Refusal(f"{name} stays at {label('act')}: only {' and '.join(FILE_TOOLS)} can be trusted{shell}")
        lifetime_s = DEFAULT_TRUST_S if asked.lifetime_s is None else asked.lifetime_s
        if not 0 < lifetime_s <= MAX_TRUST_S:
            raise PlannerError("--for must be above zero and at most 30d")
        paths, needed = self._trustable(asked.paths), load_settings(self._queue.folder).writes.trust_approvals
        evidence: list[Grounds] = []
        missing = []
        for path in paths:
            ids = self._approvals(name, path)
            evidence.append({"source": "approvals", "path": path, "actions": [*ids[:MAX_CITED_APPROVALS]]})
            if len(ids) < needed:
                missing.append(f"{needed} approvals in {path} with no rejection since (it has {len(ids)})")
        expires = moment(time.time() + lifetime_s)
        return NextStep(rung="trust", evidence=tuple(evidence), missing=tuple(missing), paths=paths, expires=expires)

    def transaction(self) -> AbstractContextManager[None]:
        return self._queue.db.transaction()

    def save(self, change: AuthorityChange, receipt: str | None) -> None:
        expires = datetime.fromisoformat(change.expires).timestamp() if change.expires else 0
        stored = {"rung": change.rung, "paths": change.paths or (), "expires": expires, "receipt": receipt}
        self._queue.rungs.set(change.capability, WriteRung.model_validate(stored))

    def _trustable(self, given: tuple[str, ...]) -> tuple[str, ...]:
        if not given or not all(given):
            raise Refusal("trust is given for named paths; add --path FOLDER")
        paths = tuple(dict.fromkeys(os.path.realpath(os.path.expanduser(path)) for path in given))
        for path in paths:
            refusal = path_refusal(path, protected_folders(self._queue.home), os.path.realpath(Path.home()))
            if os.path.isfile(path) and not (is_document(path) and is_plain(path)):
                refusal = refusal or "it is no document or data file, so a write to it would stay held"
            if refusal or not os.path.exists(path):
                raise Refusal(f"trust cannot cover {path}: {refusal or 'it does not exist'}")
        return paths

    def _approvals(self, tool: str, path: str) -> list[str]:
        """The approved writes in a path since the tool was last rejected anywhere."""
        streak = takewhile(lambda action: action.state == "done", self._queue.decisions_on(tool))
        return [action.id for action in streak if any(is_within(file.real, path) for file in action.preview.targets)]
