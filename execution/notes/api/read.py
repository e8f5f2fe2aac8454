"""The read API's process, confined like a worker except that it may answer whoever connects."""

import signal
import socket
import threading
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ...sandbox import confine
from ...sandbox.protocol import Skip
from ..lookup import MAX_HITS, QUESTIONS
from ..vault import Vault
from . import tokens
from .serving import Answer, Api, Rejected, text_field
from .settings_process import SettingsProcess

MAX_REQUEST_BYTES = 64 << 10
_ANSWER_S = 5


def main(home: str, vault: Mapping[str, Any], listener: int, must_confine: bool, greeting: str) -> None:
    notes, token = Vault(**vault), tokens.load(Path(home), "read")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    settings_process = SettingsProcess(Path(home), notes, must_confine, listener)
    routes = {f"/v1/{name}": partial(_answer, name, settings_process) for name in QUESTIONS}
    api = Api(socket.socket(fileno=listener), token, routes, MAX_REQUEST_BYTES)
    notes.preload()
    threading.stack_size(1 << 20)  # Each thread's stack counts against the limit on memory.
    confine.prepare(confine.Extras(listener=listener))([notes.root, notes.index_folder], must_confine)
    print(greeting, flush=True)
    api.serve_forever(poll_interval=3600)


def _answer(name: str, settings_process: SettingsProcess, request: dict[str, Any]) -> Answer:
    limit = request.get("limit", 10)
    if type(limit) is not int or not 1 <= limit <= MAX_HITS:
        raise Rejected(400, f"`limit` must be a whole number from 1 to {MAX_HITS}")
    reads = name == "read"
    question = {
        "query": text_field(request, "query", "" if reads else None),
        "name": text_field(request, "name", None if reads else ""),
        "limit": limit,
    }
    stop_at = time.monotonic() + _ANSWER_S
    try:
        vault = settings_process.current_vault()
        results = QUESTIONS[name](vault, question, lambda: time.monotonic() > stop_at)
    except Skip as skip:
        raise Rejected(503, str(skip)) from None
    if name != "names":
        results = [hit | {"file": f"{vault.root}/{hit['path']}"} for hit in results]
    return 200, {"results": results}
