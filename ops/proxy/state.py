"""The proxy's files in the data folder. Standard library only, since `status` reads them."""

import fcntl
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote

from ...execution.atomic import replace_file
from ...execution.home import data_folder, make_private
from ...planner.errors import PlannerError, Refusal

VERSION = 1
ROUTE = "/hermes-planner/"
SHARED_URL = re.compile(rf"http://127\.0\.0\.1:(?P<port>\d+){ROUTE}(?P<name>[\w.~%-]+)")

_Stored = TypeVar("_Stored")


@dataclass(frozen=True)
class Settings:
    """What must outlive a reboot."""

    port: int
    token: str = field(repr=False)
    excluded: list[str] = field(default_factory=list)
    config_mode: int | None = None
    """The mode that config.yaml had before it held the token."""

    @property
    def authorization(self) -> str:
        return f"Bearer {self.token}"

    def url(self, server: str) -> str:
        return f"http://127.0.0.1:{self.port}{ROUTE}{quote(server, safe='')}"

    @classmethod
    def load(cls, home: Path) -> Self | None:
        return _load(cls, data_folder(home) / "share.json")

    def save(self, home: Path) -> None:
        _save(asdict(self), home, "share.json")


@dataclass(frozen=True)
class RunningProxy:
    pid: int
    start_time: float
    port: int
    started_by_share: bool

    @classmethod
    def load(cls, home: Path) -> Self | None:
        """The record counts only while its writer holds the lock: after a reboot, its pid is someone else's."""
        try:
            with (data_folder(home) / "proxy.lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return _load(cls, data_folder(home) / "proxy.json")
        except FileNotFoundError:
            pass
        return None

    def save(self, home: Path) -> None:
        _save(asdict(self), home, "proxy.json")

    @staticmethod
    def forget(home: Path) -> None:
        (data_folder(home) / "proxy.json").unlink(missing_ok=True)


@contextmanager
def exclusively(home: Path, name: str, otherwise: str) -> Iterator[None]:
    with (make_private(data_folder(home)) / name).open("a") as lock:
        # Whoever only looks at the lock holds it for an instant.
        for _ in range(20):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.025)
        else:
            raise Refusal(otherwise)
        yield


def _save(fields: dict[str, object], home: Path, name: str) -> None:
    replace_file(make_private(data_folder(home)) / name, json.dumps({"version": VERSION, **fields}))


def _load(kind: type[_Stored], path: Path) -> _Stored | None:
    try:
        fields = {**json.loads(path.read_bytes())}
        if fields.pop("version") > VERSION:
            raise PlannerError(f"{path} is from a newer release; upgrade hermes-planner")
        return kind(**fields)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError) as error:
        raise PlannerError(f"{path} is damaged; delete it and run `mcp share --apply`") from error
