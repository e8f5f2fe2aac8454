"""Tells apart the homes that hold one token. Cloning a profile copies config.yaml, with the proxy's address in it."""

from contextlib import suppress
from pathlib import Path

from ...execution.storage.home import main_home
from ...planner.errors import PlannerError
from .state import ShareSettings


def clones(home: Path, token: str) -> list[Path]:
    """The other profiles whose config.yaml points at this home's proxy."""
    return [other for other in _relatives(home) if holds_token(other, token)]


def original_of(home: Path, token: str) -> Path | None:
    """The home that this one was cloned from, if the token is that one's."""
    own = ShareSettings.load(home)
    if own and own.token == token and Path(own.home or main_home(home)) == home:
        return None
    for other in _relatives(home):
        with suppress(PlannerError):
            theirs = ShareSettings.load(other)
            if theirs and theirs.token == token and theirs.home in (None, str(other)):
                return other
    return None


def _relatives(home: Path) -> list[Path]:
    main = main_home(home)
    return [other for other in (main, *sorted(main.glob("profiles/*"))) if other.resolve() != home]


def holds_token(home: Path, token: str) -> bool:
    with suppress(OSError):
        return token.encode() in (home / "config.yaml").read_bytes()
    return False
