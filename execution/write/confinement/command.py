"""The gate's end of a confined command: what Hermes's shell is given in its place, and what came of it."""

import marshal
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ....policy.authority.commands import SECRET_VARIABLE, unreadable_pattern
from ...sandbox.confine import available_confinement
from . import seccomp_filter
from .limits import ENDED, REFUSED, STARTED, WITHHELD, CommandLimits

_START = "import sys; sys.path.append(sys.argv[1]); from confinement import launcher; launcher.{}(sys.argv[2])"
# Hermes's shell sources this, so that a `cd` in the command lasts.
_SOURCED = """{launch}
__planner_status=$?
{{ IFS= read -r __planner_cwd < {cwd} && builtin cd -- "$__planner_cwd"; }} 2>/dev/null
return $__planner_status
"""


class WritableFolder(NamedTuple):
    """What a command of an approved task may change."""

    path: str
    guarded: str
    """A pattern for the paths inside, relative to it, that stay as they are."""
    existing_guarded: Sequence[str]
    copying: tuple[str, tuple[str, int, str, str]]
    """As `CommandLimits` has it."""


class CommandLog(NamedTuple):
    started: bool
    ended: bool
    refused: list[str]
    """Each completes "it tried to"."""
    withheld: list[str]
    """The files that it was not allowed to read."""


class ConfinedCommand(NamedTuple):
    text: str
    """For Hermes's `terminal` tool."""
    log: Path


def obstacle() -> str | None:
    """Why no command can be confined on this machine, if none can."""
    if sys.maxsize < 2**32:
        return "commands are confined only on 64-bit systems"
    return available_confinement().problem or (None if shutil.which("bash") else "bash is not installed")


@cache
def can_mount() -> bool:
    return subprocess.run(_launcher("try_a_mount", str(Path(__file__).parent)), capture_output=True).returncode == 0


@contextmanager
def confined(
    command: str, private: Path, writable: WritableFolder | None = None, temporary: str | None = None
) -> Iterator[ConfinedCommand]:
    """It cannot read the folder `private`, and without `writable` only reads. `temporary` is its task's, if any."""
    with tempfile.TemporaryDirectory(prefix="hermes-planner-") as name:
        folder = Path(name).resolve()
        (folder / "tmp").mkdir()
        own_folders = [writable.path, temporary or str(folder / "tmp")] if writable else []
        limits = CommandLimits(
            command=command,
            shell=shutil.which("bash") or "/bin/bash",
            owner=os.getpid(),
            temporary=temporary or str(folder / "tmp"),
            workspace=writable.path if writable else None,
            guarded=writable.guarded if writable else "",
            read_only=list(writable.existing_guarded) if writable and can_mount() else None,
            copying=writable.copying if writable else None,
            unreadable=unreadable_pattern(os.path.realpath(private), own_folders),
            secret_variable=SECRET_VARIABLE,
            seccomp_filter=seccomp_filter.compiled(),
            call_names=seccomp_filter.call_names(),
        )
        (folder / "limits").write_bytes(marshal.dumps(vars(limits)))
        script = _SOURCED.format(launch=shlex.join(_launcher("main", str(folder))), cwd=shlex.quote(f"{folder}/cwd"))
        (folder / "confined").write_bytes(os.fsencode(script))
        yield ConfinedCommand(f". {shlex.quote(f'{folder}/confined')}", folder / "log")


def read_log(path: Path) -> CommandLog:
    lines = [line.partition(" ") for line in os.fsdecode(path.read_bytes()).split("\0")] if path.exists() else []

    def of(kind: str) -> list[str]:
        return [text for name, _, text in lines if name == kind]

    return CommandLog(bool(of(STARTED)), bool(of(ENDED)), of(REFUSED), of(WITHHELD))


def _launcher(function: str, argument: str) -> list[str]:
    return [sys.executable, "-I", "-S", "-c", _START.format(function), str(Path(__file__).parents[1]), argument]
