"""The proxy's files in the data folder. Standard library only, since `status` reads them."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote

from ...execution.storage.home import data_folder
from ...execution.storage.locking import is_held
from ...execution.storage.state_files import load_state, save_state

ROUTE = "/hermes-planner/"
SHARED_URL = re.compile(rf"http://127\.0\.0\.1:(?P<port>\d+){ROUTE}(?P<name>[\w.~%-]+)")

_Stored = TypeVar("_Stored")


@dataclass(frozen=True)
class ShareSettings:
    """What must outlive a reboot."""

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
        return _load(cls, data_folder(home) / "share.json")

    def save(self, home: Path) -> None:
        save_state(data_folder(home) / "share.json", asdict(self) | {"home": str(home)})


@dataclass(frozen=True)
class RunningProxy:
    pid: int
    start_time: float
    port: int
    started_by_share: bool
    """Or by its plugin; not by a service manager."""
    is_outdated: bool = True
    """The first release wrote no such field."""

    @classmethod
    def load(cls, home: Path) -> Self | None:
        """The record counts only while its writer holds the lock: after a reboot, its pid is someone else's."""
        return _load(cls, data_folder(home) / "proxy.json") if is_held(serving_lock(home)) else None

    def save(self, home: Path) -> None:
        save_state(data_folder(home) / "proxy.json", asdict(self))

    @staticmethod
    def forget(home: Path) -> None:
        (data_folder(home) / "proxy.json").unlink(missing_ok=True)


def serving_lock(home: Path) -> Path:
    return data_folder(home) / "proxy.lock"


def _load(kind: type[_Stored], path: Path) -> _Stored | None:
    return load_state(path, lambda version, **fields: kind(**fields), "delete it and run `mcp share --apply`")
