"""What `brain serve` sets up before either API starts."""

import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from ...planner.errors import PlannerError
from ..home import make_private
from . import tokens


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The socket and its URL."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=128)
    except (OSError, OverflowError) as error:
        raise PlannerError(f"cannot listen on {host} port {port}: {error}; choose another --host or --port") from error
    address, port = listener.getsockname()[:2]
    return listener, f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def token_for(home: Path, purpose: tokens.Purpose) -> str:
    """Made on first use. Delete the file and restart to change it."""
    file = tokens.file_of(home, purpose)
    make_private(file.parent)
    with suppress(FileExistsError), open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
        print(tokens.prefix_of(purpose) + secrets.token_urlsafe(32), file=new)
    return tokens.load(home, purpose)
