"""What is in force now, for `status`, `doctor` and `/planner`."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, Field, computed_field

from ...execution.health import Health
from ...execution.installed.dependencies import missing_dependencies
from ...execution.notes import health as notes
from ...execution.receipts.receipt import RecordedTurn
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...execution.write import health as writes
from ...planner.errors import PlannerError
from ...policy.settings.config import NEVER_OFFERED
from ...policy.settings.flags import Flags
from ..proxy import health as proxy
from ..reaper import health as reaper
from ..routines import health as jobs
from ..triggers import health as triggers
from ..version import VERSION
from . import features

RECENT_TURNS = 200
LOCK_WAIT_S = 1
MIN_FREE_BYTES = 1 << 20
_PARTS = {
    "notes": notes.report,
    "writes": lambda home: writes.report(home).model_dump(),
    "jobs": jobs.report,
    "triggers": triggers.report,
    "reaper": reaper.report,
    "proxy": proxy.report,
}


class PartStatus(BaseModel, extra="allow", from_attributes=True):
    """What an optional part says of itself. Its other keys are for `status --json`."""

    summary: str = "unknown"
    problems: list[str]


class LiveTurn(BaseModel, from_attributes=True):
    time: str
    platform: str
    flags: list[str]
    cwd: str | None
    roots: list[str]
    decision: str
    reason: str


class KernelSupport(BaseModel):
    confined: bool
    landlock_abi: int
    seccomp: bool
    cause: str | None


class Status(BaseModel, serialize_by_alias=True):
    """What `status --json` prints. A field stays empty if what it comes from cannot be read."""

    format: int = Field(default=1, serialization_alias="schema")
    version: str = VERSION
    home: str
    enabled: bool = False
    shell_flags: list[str]
    gates_all: bool
    live: LiveTurn | None = None
    last_chat_turn: LiveTurn | None = None
    """The newest that a person typed."""
    recent_turns: dict[str, int] = {}
    parts: dict[str, PartStatus] = {}
    confinement: KernelSupport | None = None
    roots: list[str] | None = None
    deadline_ms: int | None = None
    receipt_detail_mb: float | None = None
    platforms: list[str] = []
    rungs: dict[str, str] = {}
    paused: bool | None = None
    faults: dict[str, list[str]] = {}
    """The problems by topic, each with its remedy."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def problems(self) -> list[str]:
        return [problem for problems in self.faults.values() for problem in problems]

    @property
    def reads_are_on(self) -> bool:
        """A service may have flags that neither `.env` nor this shell shows."""
        return "READ" in (self.live.flags if self.live and not self.shell_flags else self.shell_flags)

    @property
    def flags_on(self) -> set[str]:
        """Here or in the newest live turn."""
        return {*self.shell_flags, *(self.live.flags if self.live else ()), *(["WRITE"] if self.gates_all else [])}

    def add_faults(self, topic: str, problems: Iterable[str | None]) -> None:
        for problem in filter(None, problems):
            self.faults.setdefault(topic, []).append(problem)


def gather(home: Path, cwd: str, thorough: bool = False) -> Status:
    """One broken part hides no other. `thorough` loads what we use of Hermes, which takes seconds."""
    flags = Flags(os.environ)
    status = Status(home=str(home), shell_flags=list(flags.in_force()), gates_all=flags.gates_all)
    status.add_faults("flags", flags.warnings())
    if not home.is_dir():
        status.add_faults("home", [f"{home} does not exist; run `hermes setup`, or set HERMES_HOME"])
    turns = _add_receipts(status, ReceiptStore(data_folder(home), LOCK_WAIT_S))
    for name, report in _PARTS.items():
        try:
            said = report(home)
            status.parts[name] = PartStatus.model_validate(
                {"summary": said.summary, "problems": said.problems, **said.facts} if isinstance(said, Health) else said
            )
        except (PlannerError, OSError, ImportError) as error:
            status.parts[name] = PartStatus(problems=[f"{name}: {error}"])
    try:
        if found := features.report(home, status.flags_on, thorough):
            status.parts["features"] = PartStatus.model_validate(found)
    except (PlannerError, OSError, ImportError) as error:
        status.parts["features"] = PartStatus(problems=[f"features: {error}"])
    if remedy := missing_dependencies():
        status.add_faults("dependencies", [remedy])
    else:
        from .configuration import add_configuration  # It needs them.

        add_configuration(status, home, cwd, turns)
    for name, part in status.parts.items():
        status.add_faults(name, part.problems)
    return status


def _add_receipts(status: Status, store: ReceiptStore) -> list[RecordedTurn] | None:
    """Returns the recent turns, or None if the store cannot be read."""
    try:
        count, turns = store.count(), list(islice(store.turns(), RECENT_TURNS))
        size, waiting = store.path.stat().st_size if count else 0, len(store.waiting.files())
        problem = _write_obstacle(store.path)
    except (PlannerError, OSError) as error:
        status.parts["receipts"] = PartStatus(problems=[str(error)])
        return None
    if waiting and not problem:
        problem = f"{waiting} entries wait for another program to close its query on {store.path}; none is lost"
    figures = {"summary": f"{count:,} in {size / 1e6:.1f} MB", "count": count, "bytes": size, "waiting": waiting}
    status.parts["receipts"] = PartStatus.model_validate({**figures, "problems": [problem] if problem else []})
    status.live = LiveTurn.model_validate(turns[0]) if turns else None
    typed = (turn for turn in turns if turn.platform not in NEVER_OFFERED and turn.asked)
    # A job is never briefed, and `jobs` tells of its routine.
    is_a_job = status.live and status.live.platform == "cron"
    status.last_chat_turn = next(map(LiveTurn.model_validate, typed), None if is_a_job else status.live)
    status.recent_turns = dict(Counter(turn.decision for turn in turns))
    return turns


def _write_obstacle(path: Path) -> str | None:
    nearest = next(folder for folder in path.parents if os.path.exists(folder))
    loss = "so no turn gets a receipt or a briefing"
    for needed in (nearest, path):
        if os.path.exists(needed) and not os.access(needed, os.W_OK):
            return f"{needed} is read-only, {loss}; mend its mode, its owner or its mount"
    return f"the disk of {nearest} is full, {loss}" if shutil.disk_usage(nearest).free < MIN_FREE_BYTES else None
