"""The proxy's files in the data folder, and which home a token belongs to.

Cloning a profile copies config.yaml with the proxy's address in it, so several homes can hold one token.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from ...execution.hermes.proxy_starter import code_digest
from ...execution.storage.home import data_folder, main_home
from ...execution.storage.locking import is_held
from ...execution.storage.state_files import load_record, save_record
from ...planner.errors import PlannerError

ROUTE = "/hermes-planner/"
TRIAL_ROUTE = "/try/"
CATALOGS = "proxy-tools"
"""The folder in which each server's list of tools is stored."""
_REMEDY = "delete it and run `mcp share --apply`"


@dataclass(frozen=True)
class ShareSettings:
    """The proxy's address and the operator's choices, which must outlive a reboot."""

    port: int
    token: str = field(repr=False)
    excluded: list[str] = field(default_factory=list)
    config_mode: int | None = None
    """The mode that config.yaml had before it held the token."""
    named: list[str] = field(default_factory=list)
    """Shared on the operator's word, though they may keep state."""
    home: str | None = field(default=None, compare=False)
    """Where this was saved. It differs in a copy."""

    @property
    def authorization(self) -> str:
        return f"Bearer {self.token}"

    def url(self, server: str) -> str:
        return f"http://127.0.0.1:{self.port}{ROUTE}{quote(server, safe='')}"

    @classmethod
    def load(cls, home: Path) -> Self | None:
        return load_record(data_folder(home) / "share.json", cls, _REMEDY)

    def save(self, home: Path) -> None:
        save_record(data_folder(home) / "share.json", replace(self, home=str(home)))


class RunningProxy(NamedTuple):
    pid: int
    port: int
    started_by_share: bool
    """Or by its plugin; not by a service manager."""
    code: str = ""
    """The digest of the code that it started with. Earlier releases did not note it."""

    @property
    def is_outdated(self) -> bool:
        """Whether other code has been installed since. It may then fail to start servers."""
        return self.code != installed_code()


def installed_code() -> str:
    return code_digest(Path(__file__).parents[2])


def running_proxy(home: Path) -> RunningProxy | None:
    """The proxy that runs now. Its record counts only while it holds the lock: after a reboot, its pid is another's."""
    if not is_held(data_folder(home) / "proxy.lock"):
        return None
    stored: dict[str, Any] | None = load_record(data_folder(home) / "proxy.json", dict, _REMEDY)
    return RunningProxy(**{key: stored[key] for key in RunningProxy._fields if key in stored}) if stored else None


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


def holds_token(home: Path, token: str) -> bool:
    with suppress(OSError):
        return token.encode() in (home / "config.yaml").read_bytes()
    return False


def _relatives(home: Path) -> list[Path]:
    main = main_home(home)
    return [other for other in (main, *sorted(main.glob("profiles/*"))) if other.resolve() != home]
