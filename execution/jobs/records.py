"""What is stored of a scheduled job: the changes that a person accepted, and its last opening."""

import hashlib
import json
import os
import shlex
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field

from ...planner.records import Record

# The arguments that decide a call's result. An opening may use these tools and no other.
_DECISIVE = {
    "terminal": ("command", "workdir"),
    "read_file": ("path", "offset", "limit"),
    "search_files": ("pattern", "target", "path", "file_glob", "limit", "offset", "output_mode", "context"),
    "skill_view": ("name", "file_path"),
}
_DEFAULTS: dict[str, dict[str, str | int]] = {
    "read_file": {"offset": 1},
    "search_files": {"target": "content", "path": ".", "offset": 0, "output_mode": "content", "context": 0},
}

ChangeKind = Literal["skill", "opening", "quiet"]
ChangeState = Literal["in force", "lapsed", "ended", "replaced"]


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_mtime_ns}:{status.st_size}"


class OpeningCall(Record):
    tool: str
    arguments: dict[str, str | int]

    @classmethod
    def of(cls, tool: str, arguments: Mapping[str, object]) -> Self | None:
        """None for a call that no opening can hold."""
        if tool not in _DECISIVE or arguments.get("background") or arguments.get("pty"):
            return None
        given = {name: arguments.get(name) for name in _DECISIVE[tool]}
        kept = {
            name: value.strip() if name == "command" and isinstance(value, str) else value
            for name, value in given.items()
            if isinstance(value, str | int) and value not in ("", _DEFAULTS.get(tool, {}).get(name))
        }
        return cls(tool=tool, arguments=kept) if _DECISIVE[tool][0] in kept else None

    def __hash__(self) -> int:
        return hash((self.tool, *self.arguments.items()))

    @property
    def command(self) -> str:
        return str(self.arguments.get("command", ""))

    @property
    def skill(self) -> str | None:
        """The skill that it loads, if that is all that it does."""
        is_whole = self.tool == "skill_view" and "file_path" not in self.arguments
        return str(self.arguments["name"]) if is_whole else None

    @property
    def text(self) -> str:
        if self.arguments.keys() == {"command"}:
            return f"$ {self.command}"
        return f"{self.tool} {json.dumps(self.arguments, ensure_ascii=False)}"


class JobChange(Record):
    id: str
    kind: ChangeKind
    skill: str | None = None
    calls: tuple[OpeningCall, ...] = ()
    """The opening. For `quiet`, the one whose outputs it knows."""
    directory: str | None = None
    timeout_s: int | None = None
    """For each command. None is Hermes's own limit."""
    outputs: tuple[str, ...] = ()
    """The digests of the outputs that end in silence."""
    watched: dict[str, str] = Field(default_factory=dict)
    """The stamp of each other file that the model saw in those runs."""
    skills: tuple[str, ...] = ()
    """Those that the job had or loaded in those runs."""
    accepted: float | None = None
    state: ChangeState = "in force"
    reason: str | None = None
    """Why it no longer applies."""


class ChangedJob(Record):
    version: Literal[1] = 1
    job: str
    fingerprint: str
    """Of the prompt and directory that the changes were learned under."""
    is_order: bool = False
    own_script: str = ""
    """The script that the job had before."""
    changes: tuple[JobChange, ...] = ()

    def in_force(self, kind: ChangeKind | None = None) -> list[JobChange]:
        return [change for change in self.changes if change.state == "in force" and kind in (None, change.kind)]

    def the(self, kind: Literal["opening", "quiet"]) -> JobChange | None:
        """A job has at most one of each in force."""
        return next(iter(self.in_force(kind)), None)

    @property
    def has_pre_run(self) -> bool:
        """Hermes attaches a skill to a job of its own. A work order's is loaded with the opening."""
        return any(self.is_order or change.kind != "skill" for change in self.in_force())

    def marking(self, changes: list[JobChange], state: ChangeState, reason: str) -> Self:
        update = {"state": state, "reason": reason}
        marked = [change.model_copy(update=update) if change in changes else change for change in self.changes]
        return self.model_copy(update={"changes": tuple(marked)})


class SavedResult(Record):
    call: OpeningCall
    result: str
    moved_to: str | None = None
    """Where the call left the shell, if not in the job's directory."""

    @property
    def change_of_directory(self) -> OpeningCall | None:
        arguments: dict[str, str | int] = {"command": f"cd {shlex.quote(self.moved_to or '')}"}
        return OpeningCall(tool="terminal", arguments=arguments) if self.moved_to else None


class LastOpening(Record):
    version: Literal[1] = 1
    receipt: str = ""
    results: tuple[SavedResult, ...] = ()
    skipped: int = 0
    """Runs skipped since the model last confirmed that their output needs no word."""
    is_control: bool = False
