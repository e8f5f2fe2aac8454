"""Keeps entries safe on disk while another program has receipts.db locked, a file for each."""

import json
import os
from contextlib import suppress
from pathlib import Path

from ..storage.home import make_private
from ..storage.text_files import replace_file
from .entry import ReceiptEntry


class WaitingEntries:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files(self) -> list[Path]:
        try:
            return [self.folder / name for name in os.listdir(self.folder) if name.endswith((".open", ".close"))]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def add(self, entry: ReceiptEntry) -> bool:
        """Keeps an entry. Returns False if it is waiting already."""
        if (path := self._path(entry)).exists():
            return False
        make_private(self.folder)
        replace_file(path, json.dumps(vars(entry)))
        return True

    def read(self) -> list[ReceiptEntry]:
        """The waiting entries: openings first, and each kind in the order in which it happened."""
        entries = []
        for path in self.files():
            with suppress(FileNotFoundError, ValueError, TypeError):  # Another process stored it, or it is not ours.
                entries.append(ReceiptEntry(**json.loads(path.read_bytes())))
        return sorted(entries, key=lambda e: (e.phase != "open", e.body.get("time") or e.body.get("closed", "")))

    def remove(self, entries: list[ReceiptEntry]) -> None:
        for entry in entries:
            self._path(entry).unlink(missing_ok=True)

    def _path(self, entry: ReceiptEntry) -> Path:
        return self.folder / f"{entry.receipt.encode().hex()}.{entry.phase}"
