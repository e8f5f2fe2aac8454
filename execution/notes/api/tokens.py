"""Each API has a token of its own, which says what it is for."""

import re
from pathlib import Path
from typing import Literal

from ....planner.errors import PlannerError
from ...storage.home import data_folder

Purpose = Literal["read", "ingest"]


def file_of(home: Path, purpose: Purpose) -> Path:
    # Not in the index's folder, which the worker may read.
    return data_folder(home) / f"brain-{purpose}.token"


def prefix_of(purpose: Purpose) -> str:
    return f"{purpose}-v1-"


def load(home: Path, purpose: Purpose) -> str:
    file = file_of(home, purpose)
    try:
        token = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise PlannerError(f"{file}: {error.strerror}; copy that file from where `brain serve` runs") from error
    if not re.fullmatch(prefix_of(purpose) + r"[A-Za-z0-9_-]{32,200}", token):
        raise PlannerError(f"{file} holds no {purpose} token; delete it, and copy or make it again with `brain serve`")
    return token
