"""`brain serve`: opens the port, makes the token, and becomes the read API or the ingestion API."""

import argparse
import json
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from ....execution.launch import bare_command, bare_environment
from ....execution.notes.api import ingest as ingestion_api
from ....execution.notes.api import tokens
from ....execution.notes.index.refresh import index_now
from ....execution.notes.ingest import Inbox
from ....execution.notes.location import locate
from ....execution.sandbox.confine import confinement_obstacle
from ....execution.storage.home import make_private
from ....planner.errors import PlannerError, Refusal
from ....policy.settings.config import Settings
from ...terminal.output import one_line
from . import PORTS
from .index import indexing_progress


def run(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    purpose: tokens.Purpose = "ingest" if options.ingest else "read"
    vault, must_confine = locate(home, settings.brain), not settings.allow_unconfined_reads
    if purpose == "read" and (problem := confinement_obstacle(settings.allow_unconfined_reads)):
        raise Refusal(f"the read API cannot be confined: {problem}; `allow_unconfined_reads = true` runs it anyway")
    listener, url = _listen(options.host, PORTS[purpose] if options.port is None else options.port)
    token, file = _token_for(home, purpose), tokens.file_of(home, purpose)
    greeting = f"The {'ingestion' if options.ingest else 'read'} API is at {url}, with the token in {one_line(file)}"
    if options.json:
        greeting = json.dumps({"url": url, "token_file": str(file)})
    with indexing_progress() as progress:
        index_now(vault, progress)
    if options.ingest:
        print(greeting, flush=True)
        ingestion_api.serve(listener, token, Inbox(home, vault, settings.brain.inbox))
        return 0
    # The same process starts afresh: with one thread, as confinement needs, and without Hermes's keys or ingestion.
    listener.set_inheritable(True)
    setup = {"home": str(home), "vault": vars(vault), "listener": listener.fileno(), "must_confine": must_confine}
    command = bare_command("hermes_planner.execution.notes.api.read:main", **setup, greeting=greeting)
    # `~` in the settings must go on meaning the same folder.
    return os.execve(command[0], command, bare_environment() | {"HOME": os.path.expanduser("~")})


def _listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The socket and its URL."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=128)
    except (OSError, OverflowError) as error:
        raise PlannerError(f"cannot listen on {host} port {port}: {error}; choose another --host or --port") from error
    address, port = listener.getsockname()[:2]
    return listener, f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def _token_for(home: Path, purpose: tokens.Purpose) -> str:
    """Made on first use. Delete the file and restart to change it."""
    file = tokens.file_of(home, purpose)
    make_private(file.parent)
    with suppress(FileExistsError), open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
        print(tokens.prefix_of(purpose) + secrets.token_urlsafe(32), file=new)
    return tokens.load(home, purpose)
