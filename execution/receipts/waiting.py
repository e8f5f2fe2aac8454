"""Keeps entries safe on disk while another program has receipts.db locked, a file for each."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..storage.atomic import replace_file
from ..storage.home import make_private


class Row(NamedTuple):
    """An entry, for code that must not import pydantic."""

    receipt: str
    phase: str
    body: dict[str, Any]


class WaitingEntries:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files(self) -> list[Path]:
        try:
            return [self.folder / name for name in os.listdir(self.folder) if name.endswith((".open", ".close"))]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def add(self, row: Row) -> bool:
        """False if it is waiting already."""
        if (path := self._path(row)).exists():
            return False
        make_private(self.folder)
        replace_file(path, json.dumps(row))
        return True

    def read(self) -> list[Row]:
        """Openings first, each kind in the order in which it happened."""
        rows = []
        for path in self.files():
            with suppress(FileNotFoundError, ValueError, TypeError):  # Another process stored it, or it is not ours.
                rows.append(Row(*json.loads(path.read_bytes())))
        return sorted(rows, key=lambda row: (row.phase != "open", row.body.get("time") or row.body.get("closed", "")))

    def remove(self, rows: list[Row]) -> None:
        for row in rows:
            self._path(row).unlink(missing_ok=True)

    def _path(self, row: Row) -> Path:
        return self.folder / f"{row.receipt.encode().hex()}.{row.phase}"
