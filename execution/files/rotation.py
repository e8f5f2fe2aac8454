"""Finds the file that a log was last rotated to. What a person asks about may lie at its end."""

import os
import re
from contextlib import suppress
from itertools import islice

_MAX_ENTRIES = 2_000


def rotated_part(path: str) -> str | None:
    """The newest of such names as `a.log.1`, `a.log-20260301.gz`, `a.log.old` and `a.2026-03-01.log`."""
    folder, name = os.path.split(path)
    (stem, extension), mark = map(re.escape, os.path.splitext(name)), r"[._-](?:\d[\d_.:T-]*|old|bak|prev|previous)"
    pattern = re.compile(
        rf"(?:{stem}{extension}{mark}|{stem}(?:\.\d+|[._-]+(?:\d{{4}}[\d_.:T-]+|old)){extension})(?:\.\w{{2,3}})?"
    )
    with suppress(OSError), os.scandir(folder) as listing:
        parts = [entry for entry in islice(listing, _MAX_ENTRIES) if pattern.fullmatch(entry.name)]
        parts = [part for part in parts if part.is_file(follow_symlinks=False) and part.stat().st_size]
        if parts:
            return max(parts, key=lambda part: (part.stat().st_mtime_ns, part.name == f"{name}.1")).path
    return f"{path}.1" if os.path.isfile(f"{path}.1") and os.path.getsize(f"{path}.1") else None


def rotation_notes(path: str) -> list[str]:
    part = rotated_part(path)
    return [f"the log was rotated, and its earlier lines are in {os.path.basename(part)}"] if part else []
