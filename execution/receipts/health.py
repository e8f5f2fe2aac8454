"""The receipt store's size and troubles, for `status`."""

import os
import shutil
from pathlib import Path
from typing import Any

from ..storage.home import data_folder
from .store import ReceiptStore

MIN_FREE_BYTES = 1 << 20


def report(home: Path) -> dict[str, Any]:
    store = ReceiptStore(data_folder(home))
    count, waiting = store.count(), len(store.waiting.files())
    size = store.path.stat().st_size if count else 0
    problems = list(filter(None, [_write_obstacle(store.path)]))
    if waiting and not problems:
        problems.append(f"{waiting} entries wait for another program to close its query on {store.path}; none is lost")
    summary = f"{count:,} in {size / 1e6:.1f} MB"
    return {"summary": summary, "count": count, "bytes": size, "waiting": waiting, "problems": problems}


def _write_obstacle(path: Path) -> str | None:
    nearest = next(folder for folder in path.parents if os.path.exists(folder))
    loss = "so no turn gets a receipt or a briefing"
    for needed in (nearest, path):
        if os.path.exists(needed) and not os.access(needed, os.W_OK):
            return f"{needed} is read-only, {loss}; mend its mode, its owner or its mount"
    return f"the disk of {nearest} is full, {loss}" if shutil.disk_usage(nearest).free < MIN_FREE_BYTES else None
