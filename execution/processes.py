"""Starts child processes. `launch.py` builds the command line for a Python."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import IO, NamedTuple

from ..planner.errors import PlannerError

__all__ = ["DEVNULL", "PIPE", "STDOUT", "Child", "Finished", "TimedOut", "environment_for", "run", "start"]

Child = subprocess.Popen[bytes]
_Stream = int | IO[bytes] | None


class TimedOut(PlannerError):
    pass


class Finished(NamedTuple):
    """A child that has ended."""

    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def cause(self) -> str:
        """Why it failed: the last line of its errors, or else its status."""
        return self.stderr.decode(errors="replace").strip().rpartition("\n")[2][-300:] or f"status {self.status}"


def environment_for(home: Path) -> dict[str, str]:
    """Our own environment, aimed at one Hermes home."""
    return os.environ | {"HERMES_HOME": str(home)}


def run(
    command: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | str | None = None,
    input: bytes = b"",
    limit_s: float | None = None,
    name: str = "",
    stderr: int = PIPE,
) -> Finished:
    """Runs a command to its end. Past `limit_s` it is killed, and `TimedOut` calls it `name`."""
    try:
        done = subprocess.run(command, env=env, cwd=cwd, input=input, stdout=PIPE, stderr=stderr, timeout=limit_s)
    except subprocess.TimeoutExpired as error:
        raise TimedOut(f"{name or Path(command[0]).name} did not end within {limit_s:g} seconds") from error
    return Finished(done.returncode, done.stdout, done.stderr or b"")


def start(
    command: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | str = "/",
    stdin: _Stream = DEVNULL,
    stdout: _Stream = DEVNULL,
    stderr: _Stream = DEVNULL,
    pass_fds: Sequence[int] = (),
    bufsize: int = -1,
    detached: bool = True,
) -> Child:
    """Starts a command and does not wait. A detached one has a session of its own, which Ctrl-C does not reach."""
    return subprocess.Popen(
        command, bufsize, None, stdin, stdout, stderr, env=env, cwd=cwd, pass_fds=pass_fds, start_new_session=detached
    )
