"""The public API of the planner, for any Python agent. The turn itself is in `turn/pipeline.py`."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from ..policy.authority.ladder import Rung
from ..policy.settings.flags import PREFIX, Flags
from .evidence.history import Message
from .host import Host
from .notes.location import index_folder
from .notes.meaning.client import stop_worker
from .read.catalog import BUILT_IN_READERS
from .storage.home import hermes_home
from .turn.boundary import Deadline
from .turn.incoming import Incoming
from .turn.pipeline import Pipeline
from .turn.turn_receipt import Turn, TurnReceipt


class Layer:
    """Plans an agent's turns and reads ahead for them. Make one for each home, and share it among threads.

    `flags` names those in force, such as `["SHADOW", "READ"]`; by default the environment decides. `plugins` implement
    the hook specs; by default they are the installed packages' `hermes_planner` entry points. `rungs` replace the
    starting rungs of the capabilities that they name.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        flags: Iterable[str] | None = None,
        plugins: Iterable[object] | None = None,
        rungs: Mapping[str, Rung] | None = None,
    ) -> None:
        self._flags = Flags(os.environ if flags is None else {PREFIX + name.upper(): "1" for name in flags}).in_force()
        self._pipeline = Pipeline(Path(home).expanduser().resolve() if home else hermes_home(), plugins, rungs)
        self._is_on = "SHADOW" in self._flags
        if self._is_on:
            self._pipeline.background.start()
            threading.Thread(
                target=self._pipeline.warm_up, args=[self._flags], name="planner-warm-up", daemon=True
            ).start()

    def begin(
        self,
        request: str,
        *,
        cwd: str | os.PathLike[str] | None = None,
        session: str = "",
        history: Sequence[Message] = (),
        turn_id: str = "",
        platform: str = "cli",
        host: Callable[[], Host] = Host,
    ) -> Turn:
        """Start a turn. Whatever fails, this returns within the deadline, and then with no briefing."""
        receipt = TurnReceipt(request, session, turn_id, platform, self._flags)
        if not self._is_on:
            return Turn(receipt, None)
        return self._pipeline.begin(Incoming(request, cwd, session, list(history), self._flags), host, receipt)

    def plan(
        self,
        request: str,
        *,
        cwd: str | os.PathLike[str] | None = None,
        session: str = "",
        history: Sequence[Message] = (),
        read: bool = False,
        host: Callable[[], Host] = Host,
    ) -> dict[str, Any]:
        """What `plan --json` prints. It needs no flag, leaves no receipt, and raises `PlannerError`."""
        pipeline, incoming = self._pipeline, Incoming(request, cwd, session, history)
        settings = pipeline.settings().unhurried()
        if read:  # It can start while the plan is made.
            pipeline.workers.warm([BUILT_IN_READERS["read_file"].import_name])
        planned = pipeline.plan(incoming, host(), settings, pipeline.authority())
        return (pipeline.read(planned, Deadline(settings.deadline_ms / 1000)) if read else planned).as_json()

    def flush(self, already_waited_s: float = 0.0) -> None:
        """Wait for receipts to be written, within what is left of the deadline. Call it before `os._exit`."""
        deadline = Deadline(self._pipeline.deadline_s - already_waited_s)
        if self._is_on and self._pipeline.background.drain(deadline.left):
            self._pipeline.recorder.drain(deadline.left)

    def close(self) -> None:
        self.flush()
        self._is_on = False
        self._pipeline.background.stop()
        self._pipeline.recorder.stop()
        self._pipeline.workers.close()
        stop_worker(index_folder(self._pipeline.home))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def tool_needed(layer: Layer, capability: str) -> str:
    """The tool without which a session must not be sent a capability's results. Not part of the public API."""
    readers = layer._pipeline.loaded.readers if layer._pipeline.loaded else BUILT_IN_READERS
    return readers[capability].tool if capability in readers else "read_file"
