"""Makes a real confined read in each root. A kernel that has Landlock can still refuse one, as on some bind mounts."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from ...execution.files.walk import walk
from ...execution.sandbox.pool import WorkerPool
from ...execution.sandbox.process import WorkerError
from ...policy.authority.scope import Scope
from .configuration import scope_from

_PROBE = {"probe": "hermes_planner.execution.read.probe:probe"}
SECONDS = 20
MAX_LOOKED_AT = 200


def refused_reads(home: Path) -> list[str]:
    """What this user can read and a confined worker cannot, each with the kernel's reason."""
    scope = scope_from(os.getcwd(), home)
    paths = [path for root in scope.roots for path in _samples(root, scope)]
    wave = {"scope": vars(scope), "cwd": "/", "session": "", "max_chars": 0}
    tasks: list[object] = [("probe", {"path": path}, {}, False) for path in paths]
    try:
        with closing(WorkerPool()) as pool:
            results = pool.run(_PROBE, scope.roots, True, {**wave, "tasks": tasks}, time.monotonic() + SECONDS)
    except WorkerError as error:
        return [str(error)]
    reasons = (result.get("skipped") or result.get("failed") for result in results)
    return [f"{path}: {reason}" for path, reason in zip(paths, reasons, strict=True) if reason]


def _samples(root: str, scope: Scope) -> Iterator[str]:
    """The root, and a file in it."""
    inside: Sequence[str] = (
        [node.path for node in islice(walk(root, scope), MAX_LOOKED_AT)] if os.path.isdir(root) else []
    )
    files = (path for path in inside if os.path.isfile(path) and not os.path.islink(path))
    return islice((path for path in (root, *files) if os.access(path, os.R_OK)), 2)
