"""The memory that Hermes has to fit in: the machine's, or less where a container or a service is limited."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

# The folder, the limit, the use and the reclaimable part of it, for cgroup versions 2 and 1.
_UNIFIED = ("", "memory.max", "memory.current", "inactive_file")
_LEGACY = ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")


class Limit(NamedTuple):
    source: str
    """`machine`, or the control group that sets it."""
    total: int
    used: int


def tightest_limit(memberships: Iterable[str], mount: Path = Path("/sys/fs/cgroup")) -> Limit:
    """The lowest limit on the machine or on these processes, each given by the text of its /proc/PID/cgroup."""
    memory = psutil.virtual_memory()
    limits = [Limit("machine", memory.total, memory.total - memory.available)]
    for line in sorted({line for text in memberships for line in text.splitlines()}):
        limits += _limits(line, mount)
    return min(limits, key=lambda limit: limit.total)


def _limits(membership: str, mount: Path) -> Iterator[Limit]:
    _, controllers, path = membership.split(":", 2)
    if controllers not in ("", "memory"):
        return
    hierarchy, limit, usage, cache = _LEGACY if controllers else _UNIFIED
    # A group above may be the limited one. Inside a container, that is the root.
    for group in (PurePosixPath(path), *PurePosixPath(path).parents):
        folder = mount / hierarchy / group.relative_to("/")
        with suppress(OSError, ValueError):  # No limit reads as `max`.
            total, used = int((folder / limit).read_text()), int((folder / usage).read_text())
            counters = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            yield Limit(f"cgroup {group}" if group.name else "container", total, used - int(counters.get(cache, 0)))
