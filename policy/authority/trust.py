"""Where a write may run unasked. Every path given here is absolute, with its symlinks resolved."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

from ...planner.errors import PlannerError
from ...planner.records import Record
from .scope import Scope, credential_refusal, is_within

DEFAULT_TRUST_S = 7 * 86_400
MAX_TRUST_S = 30 * 86_400

STAYS_HELD = "Only documents and data are written unasked: source files, build files and hidden files stay held"

# No list of what is code could be complete, so trust goes by what is not.
_DOCUMENT = re.compile(
    r"[^.].*\.(?:md|markdown|txt|text|rst|adoc|org|html?|log|ics|[ct]sv|jsonl?|ndjson|toml|ya?ml|xml)",
    re.IGNORECASE | re.DOTALL,
)
# Documents that something runs, or that an agent takes as its instructions.
_RUN = re.compile(
    r""" (?:package|composer|deno)\.json | (?:pyproject|cargo|mise|netlify)\.toml | (?:pom|build)\.xml
       | (?:requirements|constraints).*\.txt | cmakelists\.txt | (?:agents|claude|gemini|hermes|soul|skill)\.md
       | (?:(?:docker-)?compose.*|taskfile|action|playbook|.*-pipelines|cloudbuild|buildspec)\.ya?ml""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class WriteRung(Record):
    """The rung of one write capability. At `trust` it has paths and an end."""

    rung: Literal["propose", "act", "trust"] = "act"
    paths: tuple[str, ...] = ()
    expires: float = 0
    receipt: str | None = None
    """That of the command that set it."""

    def at(self, now: float) -> "WriteRung":
        return WriteRung() if self.rung == "trust" and now >= self.expires else self


def trust_lifetime(asked_s: float | None) -> float:
    """How long trust in a path or a command lasts, given what `--for` asked for."""
    if asked_s is not None and not 0 < asked_s <= MAX_TRUST_S:
        raise PlannerError("--for must be above zero and at most 30d")
    return asked_s or DEFAULT_TRUST_S


def path_refusal(path: str, protected: Iterable[str], user_home: str) -> str | None:
    """Why a path may not be trusted, or None."""
    if folder := next((f for f in protected if is_within(path, f) or is_within(f, path)), None):
        return f"it overlaps {folder}, which belongs to Hermes or the planner"
    if is_within(user_home, path):
        return "it holds your whole home directory"
    return Scope(user_homes=(user_home,)).exclusion(path)


def covers(trust: WriteRung, files: Collection[str], protected: Collection[str]) -> bool:
    return trust.rung == "trust" and bool(files) and all(_covers_file(trust, file, protected) for file in files)


def _covers_file(trust: WriteRung, file: str, protected: Collection[str]) -> bool:
    if any(is_within(file, folder) for folder in protected) or credential_refusal(file):
        return False
    # Hidden files and folders are where tools keep their hooks and settings.
    is_inside = any(is_within(file, path) and "/." not in file[len(path) :] for path in trust.paths)
    return is_inside and is_document(file)


def is_document(file: str) -> bool:
    name = file.rpartition("/")[2]
    return bool(_DOCUMENT.fullmatch(name)) and not _RUN.fullmatch(name)
