"""The APIs' tokens, and the first half of a request to the read API, which the worker's parent makes.

The parent connects and sends the route and the token. The worker then holds one connection that is good for one
question, and never the token.
"""

import os
import re
import secrets
import socket
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal

from ....planner.errors import PlannerError
from ....policy.settings.notes import host_and_port
from ...sandbox.protocol import Skip
from ...storage.home import data_folder, make_private
from . import wire

Purpose = Literal["read", "ingest"]


def token_file(home: Path, purpose: Purpose) -> Path:
    # Not in the index's folder, which the worker may read.
    return data_folder(home) / f"brain-{purpose}.token"


def load_token(home: Path, purpose: Purpose) -> str:
    file = token_file(home, purpose)
    try:
        token = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise PlannerError(f"{file}: {error.strerror}; copy that file from where `brain serve` runs") from error
    if not re.fullmatch(rf"{purpose}-v1-[A-Za-z0-9_-]{{32,200}}", token):
        raise PlannerError(f"{file} holds no {purpose} token; delete it, and copy or make it again with `brain serve`")
    return token


def make_token(home: Path, purpose: Purpose) -> str:
    """Makes an API's token, unless there is one. Each API has its own, which says what it is for."""
    file = make_private(data_folder(home)) / token_file(home, purpose).name
    with suppress(FileExistsError), open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
        print(f"{purpose}-v1-{secrets.token_urlsafe(32)}", file=new)
    return load_token(home, purpose)


def begin(home: Path, url: str, question: str, seconds: float) -> socket.socket:
    """Connects, and sends the head of a request. Raises `Skip`."""
    try:
        token = load_token(home, "read")
        host = url.removeprefix("http://")
        head = f"POST /v1/{question} HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n"
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(socket.create_connection(host_and_port(url), max(seconds, 0.001)))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(head.encode())
            on_failure.pop_all()
        return connection
    except PlannerError as error:
        raise Skip(str(error)) from None
    except (OSError, UnicodeError) as error:
        raise Skip(f"the notes server at {url} cannot be reached: {error}") from None


def ask(home: Path, url: str, question: str, arguments: Mapping[str, object], seconds: float) -> list[Any]:
    """Asks the read API from this process, without a worker. Raises `Skip`."""
    stop_at = time.monotonic() + seconds
    with begin(home, url, question, seconds) as connection:
        return wire.finish(connection.fileno(), arguments, stop_at)
