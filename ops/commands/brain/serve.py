"""`brain ingest` and `brain serve`: the actions that can add notes. `serve` also starts the read API."""

import argparse
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

from ....execution.files.text import read_text
from ....execution.launch import bare_command, bare_environment
from ....execution.notes.api.remote import Purpose, make_token, token_file
from ....execution.notes.index.runs import index_now
from ....execution.notes.ingest import Inbox, Ingested
from ....execution.notes.ingest import serve as serve_inbox
from ....execution.notes.location import locate
from ....execution.notes.text.paths import SUFFIXES, has_note_suffix
from ....execution.notes.vault import MAX_NOTE_BYTES
from ....execution.sandbox.confine import confinement_obstacle
from ....execution.sandbox.protocol import Skip
from ....planner.errors import PlannerError, Refusal, RequestError
from ....policy.authority.scope import credential_refusal
from ....policy.settings.config import Settings
from ...terminal.output import one_line, print_json
from . import PORTS
from .index import indexing_progress


def ingest(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    """Adds the files to the inbox. One that is not acceptable is named, and the others are still added."""
    inbox = Inbox(home, locate(home, settings.brain), settings.brain.inbox)
    with indexing_progress() as progress:
        inbox.catch_up(progress)
    results: list[dict[str, Any]] = []
    for file in options.files:
        try:
            results.append({"file": file, **_add(inbox, file)})
        except RequestError as error:
            results.append({"file": file, "error": str(error)})
            print(one_line(f"{file}: {error}"), file=sys.stderr)
    accepted = [result for result in results if "path" in result]
    allowed = [result["path"] for result in accepted if inbox.vault.allows(result["path"])]
    is_indexed = bool(allowed) and inbox.catch_up(only=allowed)
    for result in accepted:
        result["indexed"] = is_indexed and result["path"] in allowed
        if not options.json:
            what = "added as" if result["added"] else "is already there as"
            print(one_line(f"{result['file']} {what} {result['path']}{'' if result['indexed'] else ' (not indexed)'}"))
    if options.json:
        print_json(results)
    return 0 if accepted == results else 2


def _add(inbox: Inbox, file: str) -> Ingested:
    real = os.path.realpath(file)
    if refusal := credential_refusal(real):
        raise RequestError(f"it {refusal}, so it is not added")
    try:
        text = read_text(real, MAX_NOTE_BYTES).content
    except Skip as skip:
        raise RequestError(f"{skip}; give a UTF-8 file of Markdown or text") from None
    if Path(file).suffix and not has_note_suffix(file):
        raise RequestError(f"not Markdown or text; if it is, rename it to end in {' or '.join(SUFFIXES)}")
    return inbox.add(os.path.basename(file), text, "operator", "the operator ran `brain ingest`")


def serve(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    purpose: Purpose = "ingest" if options.ingest else "read"
    vault, must_confine = locate(home, settings.brain), not settings.allow_unconfined_reads
    if purpose == "read" and (problem := confinement_obstacle(settings.allow_unconfined_reads)):
        raise Refusal(f"the read API cannot be confined: {problem}; `allow_unconfined_reads = true` runs it anyway")
    listener, url = _listen(options.host, PORTS[purpose] if options.port is None else options.port)
    token, file = make_token(home, purpose), token_file(home, purpose)
    greeting = f"The {'ingestion' if options.ingest else 'read'} API is at {url}, with the token in {one_line(file)}"
    if options.json:
        greeting = json.dumps({"url": url, "token_file": str(file)})
    with indexing_progress() as progress:
        index_now(vault, progress)
    if options.ingest:
        print(greeting, flush=True)
        serve_inbox(listener, token, Inbox(home, vault, settings.brain.inbox))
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
