"""The read API's process, confined like a worker except that it may answer whoever connects.

A confined server can neither read the settings nor start an indexer, so it has a small unconfined child for both.
"""

import json
import os
import signal
import socket
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from ....planner.errors import PlannerError
from ...sandbox import confine
from ...sandbox.protocol import Skip
from ..index.runs import refresher_of
from ..lookup import MAX_HITS, QUESTIONS, Question
from ..vault import Vault, preload
from .remote import load_token
from .serving import Answer, Api, Rejected, text_field

MAX_REQUEST_BYTES = 64 << 10
_ANSWER_S = 5


def main(home: str, vault: Mapping[str, Any], listener: int, must_confine: bool, greeting: str) -> None:
    notes, token = Vault(**vault), load_token(Path(home), "read")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    settings_process = SettingsProcess(Path(home), notes, must_confine, listener)
    routes = {f"/v1/{name}": partial(_answer, name, settings_process) for name in QUESTIONS}
    api = Api(socket.socket(fileno=listener), token, routes, MAX_REQUEST_BYTES)
    preload()
    threading.stack_size(1 << 20)  # Each thread's stack counts against the limit on memory.
    confine.restrict([notes.root, notes.index_folder], must_confine, confine.Extras(listener=listener))
    print(greeting, flush=True)
    api.serve_forever(poll_interval=3600)


def _answer(name: str, settings_process: "SettingsProcess", request: Mapping[str, object]) -> Answer:
    limit = request.get("limit", 10)
    if type(limit) is not int or not 1 <= limit <= MAX_HITS:
        raise Rejected(400, f"`limit` must be a whole number from 1 to {MAX_HITS}")
    reads = name == "read"
    question: Question = {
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


class SettingsProcess:
    """The unconfined child.

    Each byte on its pipe makes it answer with the current exclusions, and refresh the index.
    """

    def __init__(self, home: Path, vault: Vault, must_confine: bool, listener: int) -> None:
        (heard, self._requests), (answers, answer) = os.pipe(), os.pipe()
        if os.fork() == 0:
            for descriptor in (self._requests, answers, listener):
                os.close(descriptor)
            _answer_requests(home, vault, must_confine, heard, answer)
        os.close(heard)
        os.close(answer)
        self._answers, self._vault, self._lock = os.fdopen(answers, "rb"), vault, threading.Lock()

    def current_vault(self) -> Vault:
        """The vault with the exclusions as they are now. Raises `Skip` where they are not known."""
        try:
            with self._lock:
                os.write(self._requests, b".")
                answer = json.loads(self._answers.readline())
        except (OSError, ValueError):
            raise Skip("the server cannot read its settings any more; restart `brain serve`") from None
        if "error" in answer:
            raise Skip(answer["error"])
        return replace(self._vault, exclude=answer["exclude"])


def _answer_requests(home: Path, served: Vault, must_confine: bool, heard: int, answer: int) -> NoReturn:
    try:
        # After the fork, so that the server itself never loads them.
        from ...storage.home import data_folder
        from ...storage.toml_files import load_settings
        from ..location import locate

        answers = os.fdopen(answer, "w")
        while os.read(heard, 1):
            try:
                vault = locate(home, load_settings(data_folder(home)).brain)
                if vault.root != served.root:
                    raise PlannerError("another vault is configured now; restart `brain serve`")
            except (PlannerError, OSError) as error:
                print(json.dumps({"error": str(error)}), file=answers, flush=True)
                continue
            print(json.dumps({"exclude": vault.exclude}), file=answers, flush=True)
            refresher_of(vault).start_if_due(must_confine)
    finally:
        os._exit(0)
