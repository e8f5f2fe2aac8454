"""What each server last said of itself and its tools, kept on disk.

Hermes waits at most 1.5 s for a server before the first turn, and under `-z` not at all. So a server that is not
running is introduced from here while it starts.
"""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...execution.storage.home import data_folder
from ...execution.storage.state_files import load_state, save_state
from ...planner.errors import PlannerError
from .config_file import ServerEntry, as_stdio
from .process import Message


@dataclass(frozen=True)
class Catalog:
    greeting: Message
    tools: list[Message] | None
    """None if the server has none, or would not list them."""


def catalog_folder(home: Path) -> Path:
    return data_folder(home) / "proxy-tools"


class StoredCatalog:
    """Of one entry of one home's config. It is void once the entry runs something else."""

    def __init__(self, folder: Path, home: Path, name: str, entry: ServerEntry, protocol: str) -> None:
        self._path = folder / f"{_digest(str(home), name, protocol)}.json"
        self._runs = _digest(as_stdio(entry)["command"], entry.get("args"), entry.get("env"))

    def load(self) -> Catalog | None:
        def build(version: int, runs: str, greeting: Message, tools: list[Message] | None) -> Catalog | None:
            return Catalog(greeting, tools) if runs == self._runs else None

        with suppress(PlannerError):
            return load_state(self._path, build, "it is written anew")
        return None

    def save(self, catalog: Catalog | None) -> None:
        try:
            if catalog is None:
                self._path.unlink(missing_ok=True)
            elif catalog != self.load():
                save_state(self._path, {"runs": self._runs, **vars(catalog)})
        except OSError as error:
            logging.getLogger(__name__).warning("cannot store a list of tools: %s", error)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
