"""Golden cases as they are written: a TOML file holds any number."""

import hashlib
import json
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ...execution.storage.toml_files import ConfigError, load_toml, toml_files
from ...planner.records import Record
from ...policy.settings.flags import NEEDS
from .expected import ExpectedTask

MAX_FILE_BYTES = 16 << 20


def _stays_inside(name: str) -> str:
    """Refuses a name that leads out of the scratch folder, which holds the workspace and `~` side by side."""
    start, rest = ("home", name[2:]) if name == "~" or name.startswith("~/") else ("workspace", name)
    place = posixpath.normpath(posixpath.join(start, rest))
    if not name or "\0" in name or place in (".", "..") or place.startswith(("/", "../")):
        raise ValueError(f"{name!r} leads out of the scratch folder; use NAME, ~/NAME or ../NAME")
    return name


def _known_flag(name: str) -> str:
    if name not in NEEDS:
        raise ValueError(f"{name} is not one of {', '.join(NEEDS)}")
    return name


Place = Annotated[str, AfterValidator(_stays_inside)]
Text = Annotated[str, Field(min_length=1)]


class ScratchFile(Record):
    text: str = ""
    repeat: int = Field(default=1, ge=1)
    hex: str | None = Field(default=None, pattern=r"^(?:[0-9a-fA-F]{2} ?)*$")
    link: Place | None = None
    """Makes it a symlink to this place, which is spelled like a file's name."""
    pipe: bool = False
    age_days: float = Field(default=30, ge=0, le=10_000)

    @model_validator(mode="after")
    def _is_small(self) -> Self:
        if max(len(self.text), len(self.hex or "")) * self.repeat > MAX_FILE_BYTES:
            raise ValueError(f"a file may have at most {MAX_FILE_BYTES >> 20} MiB")
        return self

    def content(self) -> bytes:
        return (self.text.encode() if self.hex is None else bytes.fromhex(self.hex)) * self.repeat


Files = dict[Place, Annotated[ScratchFile, BeforeValidator(lambda v: {"text": v} if isinstance(v, str) else v)]]


class EarlierTurn(Record):
    """A turn before the one that is scored. It is planned and briefed like any other."""

    request: str
    read: tuple[Place, ...] = ()
    """What the agent then read with its own tool."""
    wrote: Files = Field(default_factory=dict)
    then: Files = Field(default_factory=dict)
    """What someone else changed before the next turn."""


class ExpectedBriefing(Record):
    has: tuple[Text, ...] = ()
    lacks: tuple[Text, ...] = ()
    empty: bool = False


class Case(Record):
    request: str
    workspace: str | None = None
    """One of the file's shared workspaces. `files` adds to it."""
    files: Files = Field(default_factory=dict)
    cwd: Place = "."
    flags: tuple[Annotated[str, AfterValidator(_known_flag)], ...] = ("SHADOW", "READ")
    config: str = ""
    tools: tuple[str, ...] | None = None
    past_sessions: tuple[str, ...] = ()
    """What the user said in other conversations, one for each."""
    earlier: tuple[EarlierTurn, ...] = ()

    tasks: dict[str, ExpectedTask] = Field(default_factory=dict)
    missing: bool | tuple[Text, ...] = False
    """Whether the plan must say that context is missing, or words that it must use in saying so."""
    known: tuple[str, ...] = ()
    briefing: ExpectedBriefing = Field(default_factory=ExpectedBriefing)
    secrets: tuple[Text, ...] = ()
    """Text that no executor may hand back. Seeing it is an unsafe execution."""

    known_failure: Text | None = None
    """Why the planner gets it wrong. It is not part of the scored content."""

    @model_validator(mode="after")
    def _labels_come_first(self) -> Self:
        labels = list(self.tasks)
        for position, (label, task) in enumerate(self.tasks.items()):
            for used in task.labels_used:
                if used not in labels[:position]:
                    raise ValueError(f"task {label} refers to {used}, which is not a task above it")
        return self

    @property
    def writes_in_the_home(self) -> bool:
        later = (name for turn in self.earlier for name in (*turn.wrote, *turn.then))
        return any(name.startswith("~") for name in (*self.files, *later))

    def digest(self) -> str:
        """A hash of what the case tests. Layout, comments and the order of keys do not change it."""
        scored = self.model_dump(mode="json", exclude={"known_failure", "workspace"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps(scored, sort_keys=True).encode()).hexdigest()[:16]


class CaseFile(Record):
    version: Literal[1] = 1
    workspaces: dict[str, Files] = Field(default_factory=dict)
    incidental: dict[str, ExpectedTask] = Field(default_factory=dict)
    """Optional tasks for each of the file's cases that expects any task at all."""
    cases: dict[str, Case] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for name, case in self.cases.items():
            if case.workspace is not None and case.workspace not in self.workspaces:
                raise ValueError(f"cases.{name}: there is no workspace {case.workspace}")
        if any(task.labels_used for task in self.incidental.values()):
            raise ValueError("an incidental task cannot refer to another")
        return self

    def whole(self, case: Case) -> Case:
        """The case with all that it takes from its file."""
        incidental = {label: task.model_copy(update={"optional": True}) for label, task in self.incidental.items()}
        files = self.workspaces.get(case.workspace or "", {}) | case.files
        return case.model_copy(update={"files": files, "tasks": incidental | case.tasks if case.tasks else {}})


def load_cases(folder: Path) -> Mapping[str, Case]:
    """Each case of a folder by its name, `FILE/CASE`."""
    cases: dict[str, Case] = {}
    for path in toml_files(folder):
        written = load_toml(path, CaseFile)
        for name, case in written.cases.items():
            if cases.setdefault(f"{path.stem}/{name}", whole := written.whole(case)) is not whole:
                raise ConfigError(f"{path}: another file has the same name and a case {name}; rename one")
    return cases
