"""Finds the process and the Hermes home behind a connection, so that each home is served with its own secrets."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ...planner.errors import Refusal
from ..reaper.processes import Process
from ..reaper.scan import homes_in_use
from .homes import clones, holds_token


@dataclass(frozen=True)
class Caller:
    home: Path
    process: Process | None


def identify(home: Path, token: str, address: tuple[str, int] | None) -> Caller:
    """Who is connected from this address to the proxy of `home`. The kernel says so; a request's text cannot."""
    process = _process_at(address)
    in_use = {Path(folder).resolve() for folder in homes_in_use(process)} if process else set()
    candidates = {each for each in in_use if each == home or holds_token(each, token)} or {home, *clones(home, token)}
    if len(candidates) > 1:
        raise Refusal(
            "the shared proxy cannot tell which profile this is for; run `mcp share --apply` in each cloned profile"
        )
    return Caller(candidates.pop(), process)


def _process_at(address: tuple[str, int] | None) -> Process | None:
    with suppress(psutil.Error, OSError):
        for connection in psutil.net_connections("tcp4") if sys.platform == "linux" else ():
            if connection.pid and connection.laddr == address:
                return Process.read(connection.pid)
    return None
