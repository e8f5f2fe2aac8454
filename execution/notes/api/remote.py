"""The first half of a request to the read API, which the worker's parent makes.

The parent connects and sends the route and the token. The worker then holds one connection that is good for one
question, and never the token.
"""

import socket
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ....planner.errors import PlannerError
from ....policy.settings.notes import host_and_port
from ...sandbox.protocol import Skip
from . import tokens, wire


def begin(home: Path, url: str, question: str, seconds: float) -> socket.socket:
    """Raises `Skip`."""
    try:
        token = tokens.load(home, "read")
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


def ask(home: Path, url: str, question: str, arguments: Mapping[str, Any], seconds: float) -> list[Any]:
    """Both halves in this process. Raises `Skip`."""
    stop_at = time.monotonic() + seconds
    with begin(home, url, question, seconds) as connection:
        return wire.finish(connection.fileno(), arguments, stop_at)
