"""Where a write may run unasked. Every path given here is absolute, with its symlinks resolved."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

from ..planner.records import Record
from .scope import Scope, credential_refusal, is_within

MAX_LANE_S = 30 * 86_400

# Files that something runs, or that an agent takes as its instructions.
_CODE = re.compile(
    r""".*\.(?: py[cwiz]? | pth | ipynb | (?:ba|z|k|c|fi)?sh | ps1 | bat | cmd | exe | dll | so | [cm]?[jt]sx? | rb
              | p[lm] | php | lua | go | rs | java | jar | kts? | swift | cs | cc? | [ch]pp | h | r | sql | tf | nix
              | mk | cmake | gradle | service | timer | desktop | plist )
      | (?:gnu)?makefile | dockerfile.* | (?:just|rake|gem|jenkins|vagrant|proc)file | crontab | package\.json
      | pyproject\.toml | setup\.cfg | tox\.ini | requirements.*\.txt | (?:docker-)?compose\.ya?ml
      | (?:agents|claude|hermes|soul|skill)\.md""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class Standing(Record):
    """The rung of one write capability. At `trust` it is a lane, with paths and an end."""

    rung: Literal["propose", "act", "trust"] = "act"
    paths: tuple[str, ...] = ()
    expires: float = 0
    receipt: str | None = None
    """That of the command that set it."""

    def at(self, now: float) -> "Standing":
        return Standing() if self.rung == "trust" and now >= self.expires else self


def path_refusal(path: str, protected: Iterable[str], user_home: str) -> str | None:
    """Why a lane may not name a path, or None."""
    if folder := next((f for f in protected if is_within(path, f) or is_within(f, path)), None):
        return f"it overlaps {folder}, which belongs to Hermes or the planner"
    if is_within(user_home, path):
        return "it holds your whole home directory"
    return Scope(user_homes=(user_home,)).exclusion(path)


def covers(lane: Standing, files: Collection[str], protected: Collection[str]) -> bool:
    return lane.rung == "trust" and bool(files) and all(_covers_file(lane, file, protected) for file in files)


def _covers_file(lane: Standing, file: str, protected: Collection[str]) -> bool:
    if any(is_within(file, folder) for folder in protected) or credential_refusal(file):
        return False
    # Hidden files and folders are where tools keep their hooks and settings.
    is_inside = any(is_within(file, path) and "/." not in file[len(path) :] for path in lane.paths)
    name = file.rpartition("/")[2]
    return is_inside and not name.startswith(".") and not _CODE.fullmatch(name)
