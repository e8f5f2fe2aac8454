"""The read API's unconfined child. A confined server can neither read the settings nor start an indexer.

The server rings on a pipe that carries nothing else, and the child answers with the exclusions as they are now.
"""

import json
import os
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ....planner.errors import PlannerError
from ...sandbox.protocol import Skip
from ..index.refresh import Refresher
from ..vault import Vault


class SettingsProcess:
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
        """Raises `Skip` where it is not known what is excluded."""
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

        refresher, answers = Refresher(), os.fdopen(answer, "w")
        while os.read(heard, 1):
            try:
                vault = locate(home, load_settings(data_folder(home)).brain)
                if vault.root != served.root:
                    raise PlannerError("another vault is configured now; restart `brain serve`")
            except (PlannerError, OSError) as error:
                print(json.dumps({"error": str(error)}), file=answers, flush=True)
                continue
            print(json.dumps({"exclude": vault.exclude}), file=answers, flush=True)
            with suppress(OSError):
                refresher.start_if_due(vault, must_confine)
    finally:
        os._exit(0)
