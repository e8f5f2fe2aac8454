"""The public face of the planner, for any Python agent."""

import contextvars
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ..policy.authority.ladder import STARTING_RUNGS, Rung
from ..policy.settings.config import Settings
from ..policy.settings.flags import PREFIX, Flags
from .authority import state
from .authority.track_record import demote_the_slipping
from .host import Host, ToolCall
from .plugins import builtins
from .plugins.extensions import Extensions
from .receipts.recorder import Recorder
from .receipts.store import ReceiptStore
from .receipts.trimming import trim
from .receipts.turn_receipt import TurnReceipt
from .sandbox.confine import confinement_obstacle
from .storage.home import data_folder, hermes_home
from .storage.toml_files import load_settings
from .turn.admission import HELD_OUT, draw_arm, reason_not_to_read, under
from .turn.background import Background
from .turn.boundary import Boundary, Fault
from .turn.handle import Turn
from .turn.pipeline import Incoming, Pipeline
from .turn.result import Outcome
from .turn.situation import Message

# The rest of the deadline is kept for writing the receipt before a one-shot process exits.
BRIEFING_SHARE = 0.8
log = logging.getLogger("hermes_planner")


class Layer:
    """One for each home, shared by all its conversations and threads.

    `flags` names those in force, such as `["SHADOW", "READ"]`; by default the environment decides. `plugins`
    implement the hook specs; by default they are the installed packages' `hermes_planner` entry points. `rungs`
    replace the starting rungs of the capabilities that they name.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        flags: Iterable[str] | None = None,
        plugins: Iterable[object] | None = None,
        rungs: Mapping[str, Rung] | None = None,
    ) -> None:
        self._home = Path(home).expanduser().resolve() if home else hermes_home()
        self._folder = data_folder(self._home)
        self._flags = Flags(os.environ if flags is None else {PREFIX + name.upper(): "1" for name in flags}).in_force()
        self._plugins = None if plugins is None else list(plugins)
        self._rungs = {**STARTING_RUNGS, **(rungs or {})}
        self._deadline_s = Settings().deadline_ms / 1000
        self._boundary = Boundary()
        # The store does not wait for extensions to load: their failure needs a receipt too.
        self._recorder = Recorder(builtins.receipt_sinks(self._folder)[0])
        self._loading = threading.Lock()
        self._loaded: Pipeline | None = None
        self._background = Background("planner") if "SHADOW" in self._flags else None
        if self._background:
            threading.Thread(target=self._warm_up, name="planner-warm-up", daemon=True).start()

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
        started, background = time.monotonic(), self._background
        receipt = TurnReceipt(request, session, turn_id, platform, self._flags)
        if not background:
            return Turn(receipt, None)
        turn = Turn(receipt, lambda receipt, ending: background.submit(lambda: self._close(receipt, ending)))
        incoming, context = Incoming(request, cwd, session, list(history), self._flags), contextvars.copy_context()
        if "READ" in self._flags:
            try:
                turn.briefing = self._attempt(receipt, incoming, host, context, started)
            except BaseException:  # A signal, which is the agent's to handle.
                receipt.fault = Fault("interrupted", "the turn was interrupted while the layer worked")
                turn.end("interrupted")
                raise
        else:
            background.submit(lambda: self._attempt(receipt, incoming, host, context, time.monotonic()))
        receipt.held_ms = (time.monotonic() - started) * 1000
        return turn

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
        return self._preview(Incoming(request, cwd, session, history), host(), read).as_json()

    def flush(self, already_waited_s: float = 0.0) -> None:
        """Wait for receipts to be written, within what is left of the deadline. Call it before `os._exit`."""
        give_up_at = time.monotonic() + self._deadline_s - already_waited_s
        if self._background and self._background.drain(give_up_at - time.monotonic()):
            self._recorder.drain(give_up_at - time.monotonic())

    def close(self) -> None:
        self.flush()
        if self._background:
            self._background.stop()
        self._recorder.stop()
        self._background = None
        if self._loaded:
            self._loaded.pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _attempt(
        self,
        receipt: TurnReceipt,
        incoming: Incoming,
        host: Callable[[], Host],
        context: contextvars.Context,
        started: float,
    ) -> str:
        def give_up_at() -> float:
            return started + self._deadline_s * BRIEFING_SHARE

        try:
            return self._boundary.run(lambda: self._turn(receipt, incoming, host, give_up_at), give_up_at, context)
        except Fault as fault:
            if fault.cause == "deadline" and receipt.is_with_guards:
                fault = Fault("deadline", "the deadline passed while one of the agent's guards was being asked")
            receipt.fault = fault
            log.warning("planner: the turn goes on without the layer: %s", fault)
            self._later(lambda: self._recorder.record(receipt.opening()))
            return ""

    def _turn(
        self, receipt: TurnReceipt, incoming: Incoming, host: Callable[[], Host], give_up_at: Callable[[], float]
    ) -> str:
        settings, pipeline = self._settings(), self._pipeline()
        planned = self._plan(incoming, _noting_guards(host(), receipt), settings)
        unread = reason_not_to_read(planned, receipt.platform)
        arm = None if unread else draw_arm(planned)
        receipt.outcome, receipt.arm, receipt.unread = planned, arm, HELD_OUT if arm == "holdout" else unread
        self._recorder.record(receipt.opening())  # No receipt, no action.
        if receipt.unread or receipt.fault:
            return ""
        receipt.outcome = pipeline.read(planned, give_up_at())
        return receipt.outcome.briefing.text

    def _close(self, receipt: TurnReceipt, ending: str) -> None:
        closing = receipt.closing(ending)
        # After a fault, the store may have been what failed.
        self._recorder.record_or_keep([receipt.opening(), closing] if receipt.fault else [closing])
        if record := closing.body["record"]:
            demote_the_slipping(self._folder, self._rungs, record)
        if receipt.outcome:
            trim(ReceiptStore(self._folder), int(receipt.outcome.situation.settings.receipt_detail_mb * 1e6))

    def _plan(self, incoming: Incoming, host: Host, settings: Settings) -> Outcome:
        in_force = state.current(self._folder, self._rungs)
        return under(in_force, self._pipeline().plan(incoming, host, settings, in_force.rungs))

    def _preview(self, incoming: Incoming, host: Host, read: bool) -> Outcome:
        settings = self._settings().unhurried()
        planned = self._plan(incoming, host, settings)
        return self._pipeline().read(planned, time.monotonic() + settings.deadline_ms / 1000) if read else planned

    def _later(self, job: Callable[[], object]) -> None:
        if self._background:
            self._background.submit(job)

    def _settings(self) -> Settings:
        settings = load_settings(self._folder)
        self._deadline_s = settings.deadline_ms / 1000
        return settings

    def _pipeline(self) -> Pipeline:
        with self._loading:
            if not self._loaded:
                extensions = Extensions.load(self._plugins or (), self._folder, installed=self._plugins is None)
                self._recorder.copy_to(extensions.sinks[1:])
                self._loaded = Pipeline(self._home, extensions)
            return self._loaded

    def _warm_up(self) -> None:
        """Hermes loads plugins seconds before its first turn. Whatever fails here fails again there, on record."""
        try:
            settings, pipeline = self._settings(), self._pipeline()
            if "READ" in self._flags and not confinement_obstacle(settings.allow_unconfined_reads):
                pipeline.pool.warm()
        except BaseException as error:
            log.warning("planner: could not warm up: %s", error)


def _noting_guards(host: Host, receipt: TurnReceipt) -> Host:
    """So that a slow guard is named as the cause."""
    if not (guard := host.guard):
        return host

    def noted(call: ToolCall) -> str | None:
        if receipt.fault:
            return "the turn went on without the layer"
        receipt.is_with_guards = True
        objection = guard(call)
        receipt.is_with_guards = False
        return objection

    return replace(host, guard=noted)
