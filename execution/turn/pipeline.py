"""A turn, top to bottom: from the agent's hook to the receipt.

Hermes's `pre_llm_call` hook (`hermes/adapter.py`) calls `Layer.begin`, which is `begin` here, and its end-of-turn hook
leads to `_close_receipt`. The methods stand in the order in which they run. Only `_attempt` catches a failure.
"""

import contextvars
import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...planner import graph
from ...planner.evidence import Evidence
from ...planner.guesses import merge_over_guesses
from ...planner.validation import validate
from ...policy.authority.ladder import CHAT, Rung, traffic_of
from ...policy.authority.verdicts import judge
from ...policy.settings.config import Settings
from ..authority import state
from ..authority.state import Authority
from ..authority.track_record import demote_automatically
from ..host import Host
from ..plugins import notes
from ..plugins.extensions import Extensions
from ..read.catalog import STARTING_RUNGS
from ..receipts.pruning import trim
from ..receipts.store import ReceiptStore
from ..sandbox.confine import confinement_obstacle
from ..sandbox.process import Workers
from ..storage.home import data_folder
from ..storage.toml_files import load_settings
from .boundary import Boundary, Deadline, Fault
from .briefing import compose
from .executor import ReadExecutor
from .holdout import HELD_OUT, Holdout
from .incoming import Incoming, situate
from .planned import PlannedTurn, halted, policy_context, reason_not_to_read
from .recorder import Background, Recorder
from .task_run import simulate
from .turn_receipt import Turn, TurnReceipt

# The rest of the deadline is kept for writing the receipt before a one-shot process exits.
BRIEFING_SHARE = 0.8
log = logging.getLogger("hermes_planner")


class Pipeline:
    """Runs the turns of one home. `plan` and `read` also serve the commands, and record nothing."""

    def __init__(
        self, home: Path, plugins: Iterable[object] | None = None, rungs: Mapping[str, Rung] | None = None
    ) -> None:
        self.home, self.folder = home, data_folder(home)
        self.deadline_s = Settings().deadline_ms / 1000
        self.boundary, self.workers, self.background = Boundary(), Workers(), Background("planner")
        # The store does not wait for extensions to load: their failure needs a receipt too.
        self.recorder = Recorder(ReceiptStore(self.folder).append)
        self._holdout = Holdout(ReceiptStore(self.folder))
        self._plugins = None if plugins is None else list(plugins)
        self._starting_rungs = {**STARTING_RUNGS, **(rungs or {})}
        self._loading = threading.Lock()
        self.loaded: Extensions | None = None

    def begin(self, incoming: Incoming, ask_host: Callable[[], Host], receipt: TurnReceipt) -> Turn:
        """Starts a turn. With READ the agent waits for its briefing; in shadow the turn is planned aside."""
        started, context = time.monotonic(), contextvars.copy_context()
        turn = Turn(receipt, self._end)
        if "READ" in incoming.flags:
            try:
                turn.briefing = self._attempt(incoming, ask_host, receipt, context)
            except BaseException:  # A signal, which is the agent's to handle.
                receipt.fault = Fault("interrupted", "the turn was interrupted while the layer worked")
                turn.end("interrupted")
                raise
        else:
            self.background.submit(partial(self._attempt, incoming, ask_host, receipt, context))
        receipt.held_ms = (time.monotonic() - started) * 1000
        return turn

    def _attempt(
        self, incoming: Incoming, ask_host: Callable[[], Host], receipt: TurnReceipt, context: contextvars.Context
    ) -> str:
        """The failure boundary: after any fault, or at the deadline, the agent goes on with no briefing."""
        deadline = Deadline(self.deadline_s * BRIEFING_SHARE)
        try:
            return self.boundary.run(partial(self._run, incoming, ask_host, receipt, deadline), deadline, context)
        except Fault as fault:
            receipt.fault = fault
            log.warning("planner: the turn goes on without the layer: %s", fault)
            self.background.submit(lambda: self.recorder.record(receipt.opening()))
            return ""

    def _run(self, incoming: Incoming, ask_host: Callable[[], Host], receipt: TurnReceipt, deadline: Deadline) -> str:
        """Plan, open the receipt, read, and return the briefing."""
        settings = self.settings()
        deadline.seconds = self.deadline_s * BRIEFING_SHARE
        planned = self.plan(incoming, ask_host(), settings, self.authority().for_platform(receipt.platform))
        unread = reason_not_to_read(planned, receipt.platform)
        draw = self._holdout.draw(settings.holdout) if not unread and planned.having("brief") else None
        receipt.planned, receipt.draw = planned, draw
        receipt.unread = HELD_OUT if draw and draw.arm == "holdout" else unread
        self.recorder.record(receipt.opening())  # No receipt, no action.
        if receipt.unread or receipt.fault:
            return ""
        receipt.planned = self.read(planned, deadline)
        return receipt.planned.briefing.text

    def plan(self, incoming: Incoming, host: Host, settings: Settings, authority: Authority) -> PlannedTurn:
        """Gathers the evidence, makes the task graph, and gives each task its verdict."""
        extensions, situation = self.extensions(), situate(incoming, self.home, host, settings)
        evidence = Evidence()
        for source in extensions.sources:
            evidence = source(situation, evidence)
        known = extensions.capabilities
        plans = [validate(strategy(situation.request, evidence), known) for strategy in extensions.strategies]
        plan = validate(merge_over_guesses(plans), known)
        policy = policy_context(situation, extensions.readers, authority.rungs)
        verdicts = halted(judge(plan, policy), plan, authority.halt)
        return PlannedTurn(situation, evidence, plan, policy, verdicts, simulate(plan, verdicts), known)

    def read(self, planned: PlannedTurn, deadline: Deadline) -> PlannedTurn:
        """Runs the allowed reads confined and screens them. Those at rung `brief` make the briefing."""
        situation = planned.situation
        runs = ReadExecutor(self.workers, self.extensions().readers, planned, deadline).run()
        allowed = planned.having("brief")
        briefable = [run for run in runs if run.task.id in allowed]
        room = situation.settings.conversation_chars - situation.conversation.briefing_chars
        briefing = compose(briefable, situation.request.cwd, min(situation.host.briefing_limit, room))
        return replace(planned, runs=runs, briefing=briefing)

    # The agent's own loop runs here, and reports its calls to the `Turn`.

    def _end(self, receipt: TurnReceipt, ending: str) -> None:
        self.background.submit(partial(self._close_receipt, receipt, ending))

    def _close_receipt(self, receipt: TurnReceipt, ending: str) -> None:
        """Scores the plan against the agent's calls. A capability whose record has slipped is demoted."""
        closing = receipt.closing(ending)
        # After a fault, the store may have been what failed.
        self.recorder.record_or_keep([receipt.opening(), closing] if receipt.fault else [closing])
        if not receipt.planned:
            return
        # Traffic that is never briefed has nothing to lose.
        settings, record = receipt.planned.situation.settings, closing.body["record"]
        if record and (traffic_of(receipt.platform) == CHAT or receipt.platform in settings.platforms):
            demote_automatically(self.folder, self._starting_rungs, record)
        trim(ReceiptStore(self.folder), int(settings.receipt_detail_mb * 1e6))

    # What a turn rests on. Settings and authority are read afresh each time.

    def settings(self) -> Settings:
        settings = load_settings(self.folder)
        self.deadline_s = settings.deadline_ms / 1000
        return settings

    def authority(self) -> Authority:
        return state.current(self.folder, self._starting_rungs)

    def extensions(self) -> Extensions:
        with self._loading:
            if not self.loaded:
                self.loaded = Extensions.load(self._plugins or (), self.folder, installed=self._plugins is None)
                self.recorder.copy_to(self.loaded.sinks)
            return self.loaded

    def warm_up(self, flags: tuple[str, ...]) -> None:
        """Loads what the first turn will need. Whatever fails here fails again there, on record."""
        try:
            settings, readers = self.settings(), self.extensions().readers.values()
            if "READ" in flags and not confinement_obstacle(settings.allow_unconfined_reads):
                self.workers.warm(reader.import_name for reader in readers if reader.is_open_under(flags))
            if "BRAIN" in flags:
                notes.warm_up(self.home, settings)
            graph.preload()
        except BaseException as error:
            log.warning("planner: could not warm up: %s", error)
