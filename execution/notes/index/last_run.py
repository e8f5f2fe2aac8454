"""What the last indexer left on record, for `status` and for deciding when the next is due."""

import json
from dataclasses import dataclass, field
from typing import Self

from ..vault import Vault

VERSION = 1
FILE = "last-run.json"
MAX_SKIPPED = 20


@dataclass(frozen=True)
class LastRun:
    root: str
    time: float
    scan_s: float = 0
    """How long it took to find what had changed, which is all that a run costs when nothing has."""
    notes: int = 0
    skipped: int = 0
    first_skipped: list[dict[str, str]] = field(default_factory=list)
    error: str | None = None
    index_stamp: str = ""
    """Tells whether anything has touched the index since."""

    @classmethod
    def load(cls, vault: Vault) -> Self | None:
        try:
            with open(f"{vault.index_folder}/{FILE}", "rb") as file:
                fields = {**json.load(file)}
            return cls(**fields) if fields.pop("version") == VERSION and fields["root"] == vault.root else None
        except (OSError, ValueError, TypeError, KeyError):
            return None
