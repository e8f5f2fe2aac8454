"""One live run of a job that has a routine, from top to bottom.

    begin ─► move ─► steps ─► move ─► steps ─► move ─► the known answer ─► finish
               └────────────────┴────────────────┴───► the model ────────► finish

`hermes/routine_hooks.py` calls `begin` at the run's first request, `move` in place of each request to the model, and
`finish` with the final answer. Hermes runs the steps as if the model had asked, and a woken model gets their results as
text. `next_move` decides each move from the *progress*: what the model did in earlier runs, which `begin` updates.

A *control* wakes the model though the move is known, and `finish` compares the two. A run whose steps got no answer is
*uncovered*: later runs make no step and *carry* its results to the model, until one is answered.
"""

import time
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from ...planner.calls import Call
from ...planner.routines.binding import VALUE_SLOT, Step, bind
from ...planner.routines.results import digest
from ...planner.routines.routine import Answer, Steps, Wake, count_unchecked, judge_control, next_move, tools_to_offer
from ...planner.routines.runs import INERT, STEP_ID, Handling, Run, is_own
from ...planner.routines.timestamps import SLACK_S
from ...planner.routines.wording import may_write
from ..authority import state
from ..history.database import Database
from ..history.rows import Damaged
from ..history.runs import run_of, runs_of
from ..installed.verdicts import is_silence
from ..receipts.entry import ReceiptEntry
from ..receipts.store import NeverOpened, ReceiptStore
from ..storage.home import data_folder
from ..storage.toml_files import load_settings
from .briefing import as_repeated, uncovered_briefing
from .jobs import Jobs
from .permission import demoted_tools, has_unchanged_scripts, names_credentials
from .store import AcceptedRoutine, Progress, RoutineError, RoutineStore

CAPABILITY = "routine"
LOCK_WAIT_S = 0.5
MAX_RUNS_LEARNED_AT_ONCE = 200
MAX_NOTICES = 5


class RoutineRun:
    def __init__(self, home: Path, routine: AcceptedRoutine, progress: Progress, run: Run) -> None:
        self._store, self._receipts = RoutineStore(home, LOCK_WAIT_S), ReceiptStore(data_folder(home), LOCK_WAIT_S)
        self._routine, self._progress, self._run = routine, progress, run
        self._demoted: set[str] = set()
        self._asked_for: set[str] = set()
        self._saved: dict[str, str] = {}
        self._is_recorded = False
        self.receipt = _receipt_of(run.session)
        self.ending: Answer | Wake | None = None
        self.tools: frozenset[str] | None = None
        """Those that a woken model is offered. None for all."""
        self.uncovered = ""
        """Earlier runs' results that this run's model must be given."""

    @classmethod
    def begin(cls, home: Path, job: str, session: str) -> Self | None:
        """Starts the job's routine. On None or an exception the plain job runs, since nothing has run yet."""
        store = RoutineStore(home, LOCK_WAIT_S)
        if not (found := store.load(job)) or (authority := state.current(data_folder(home))).paused:
            return None
        load_settings(data_folder(home))  # It raises for a broken config, as for any turn.
        routine, progress = found
        history = Database(home / "state.db")
        run = _catch_up(home, history, routine, progress, session)
        if routine.removed and not progress.uncovered:  # A removed routine lives on only to hand its results over.
            store.forget(routine)
            return None
        live = cls(home, routine, progress, run)
        live._demoted = demoted_tools(home, authority, [task.capability for task in routine.plan.tasks])
        live.uncovered = uncovered_briefing(run for run, _ in runs_of(history, progress.uncovered))
        return live

    def move(self, calls: Sequence[Call], offered: Collection[str]) -> Steps | Answer | None:
        """Decides what to do in place of a request, given the calls that it holds. None means: ask the model."""
        self._run = run = replace(self._run, calls=tuple(calls), period=self._run.period._replace(end=time.time()))
        if isinstance(self.ending, Answer):
            self.wake(Wake("Hermes did not take the routine's answer"))
        elif not self._asked_for <= {call.id for call in calls if call.result is not None}:
            self.wake(Wake("Hermes gave no result for a step"))  # It may have run, so it is not made again.
        if self.ending:
            return None
        move = next_move(self._routine, self._progress, run, lambda step: self._obstacle(step, offered))
        self._open_receipt()
        if isinstance(move, Steps):
            steps = [call._replace(id=STEP_ID + uuid.uuid4().hex[:12]) for call in move.calls]
            self._asked_for |= {call.id for call in steps}
            return Steps(steps)
        count_unchecked(self._routine, self._progress, run, move)
        if isinstance(move, Answer):
            self._save("answered")  # First, so that it can never take its own answer for the model's.
            self.ending = move
            return move
        self.wake(move)
        self.tools = None if self._routine.removed else tools_to_offer(self._routine, self._progress, run)
        self._save("carried" if self._progress.uncovered else "")
        return None

    def wake(self, why: Wake) -> None:
        """Hands the rest of the run to the model."""
        if not isinstance(self.ending, Wake):
            self.ending = why
            made = zip(self._run.keys, self._run.calls, strict=True)
            self._saved = {key: call.result for key, call in made if is_own(call) and call.result is not None}

    def saved_result(self, call: Call) -> str | None:
        """Keeps a woken model from repeating a step: gives its saved result once, unless a write or a wait followed."""
        if is_own(call):
            return None
        if (result := self._saved.pop(self._key_of(call), None)) is not None:
            return as_repeated(result)
        if call.tool not in INERT and may_write(call):
            self._saved.clear()
        return None

    def approved_form(self, call: Call) -> Call | None:
        """Tells the write gate which accepted step this call is, in any wording, if its scripts are unchanged."""
        if self._routine.removed or not self._is_recorded or call.tool in self._demoted:
            return None
        steps = bind(self._routine.plan.tasks, self._run)
        for step, before in zip(steps, [self._run.place, *(step.meaning.after for step in steps)], strict=False):
            is_same = step.call[:2] == call[:2] or step.meaning.key == self._key_of(call)
            is_as_shown = not VALUE_SLOT.search(str(step.task.arguments))
            if is_same and is_as_shown and has_unchanged_scripts(step, before, self._routine.scripts):
                return step.call
        return None

    def finish(self, answer: str) -> str | None:
        """Closes the receipt. Returns what the operator must be told, if anything."""
        ending, notice = self.ending, None
        if isinstance(ending, Wake) and ending.control:
            run = replace(self._run, answer=answer, is_silent=is_silence(answer))
            alone = self._progress.unchecked.get(ending.control, 0)
            if found := judge_control(self._routine, self._progress, run):
                notice = (
                    f"Planner: in a check of this job's routine, {found.text}. The routine now leaves that case to the "
                    f"model. It handled {alone} runs since the check before, and may have been wrong in some."
                )
                self._progress.notices = [*self._progress.notices, (time.time(), notice)][-MAX_NOTICES:]
            with suppress(RoutineError):  # The control then stays due, and the notice must go out all the same.
                self._save("")
        if ending and self._is_recorded:
            self._receipts.append(self._closing(ending, notice))
        return notice

    def _obstacle(self, step: Step, offered: Collection[str]) -> str | None:
        if step.call.tool not in offered:
            return f"the session has no {step.call.tool} tool"
        if step.call.tool in self._demoted:
            return f"{step.call.tool} is demoted"
        return "its value names a file that may hold credentials" if names_credentials(step) else None

    def _key_of(self, call: Call) -> str:
        return replace(self._run, calls=(*self._run.calls, call)).keys[-1]

    def _save(self, handling: Handling) -> None:
        self._store.save(self._routine, self._progress, self._run.session, handling)

    def _open_receipt(self) -> None:
        """Opens the run's receipt, or raises. No receipt, no action."""
        if self._is_recorded:
            return
        opening = ReceiptEntry.opening(
            self.receipt,
            actor="planner",
            capability=CAPABILITY,
            asked=self._routine.name[:100],
            rung="trust",
            evidence=[{"source": "routine", "id": self._routine.id}],
            decision="run",
            reason="a person accepted this routine",
            job=self._routine.job,
            session=self._run.session,
        )
        if not self._receipts.append(opening):
            raise RoutineError("this session already has a routine's receipt")
        self._is_recorded = True

    def _closing(self, ending: Answer | Wake, notice: str | None) -> ReceiptEntry:
        if isinstance(ending, Answer):
            decision, reason = "answer", f"the model has answered this result {len(ending.evidence.support)} times"
        else:
            decision, reason = "control" if ending.control else "wake", ending.reason
        made = [step for step in bind(self._routine.plan.tasks, self._run) if step.made]
        return ReceiptEntry.closing(
            self.receipt,
            outcome="disagreed" if notice else "completed",
            decision=decision,
            reason=reason,
            steps={step.task.id: "routine" if step.made and is_own(step.made) else "model" for step in made},
            **({"notice": notice} if notice else {}),
        )


def _catch_up(home: Path, history: Database, routine: AcceptedRoutine, progress: Progress, session: str) -> Run:
    """Learns from the job's runs since the last one that it read, and returns this session's."""
    jobs, store, learned = Jobs(home), RoutineStore(home, LOCK_WAIT_S), 0
    since = min(progress.read_until, time.time() - SLACK_S)  # The clock may have been set back.
    is_cron = session.startswith("cron_")

    def is_of_the_job(id: str) -> bool:
        return id.startswith("cron_") == is_cron and jobs.of_session(id) == routine.job

    for past in history.sessions(is_of_the_job, by_time=True, since=since):
        if isinstance(past, Damaged):
            continue
        if past.row.id == session and (run := run_of(past)):
            return run
        if (past.row.started_at or 0) <= progress.read_until:
            continue
        if (learned := learned + 1) > MAX_RUNS_LEARNED_AT_ONCE:
            store.save(routine, progress, session, "")
            raise RoutineError("the routine has more of the history to read, and goes on with that in the next run")
        progress.read_until = past.row.started_at or 0
        if run := run_of(past, store.handling_of(past.row.id)):
            progress.learn(routine.plan.tasks, run)
        if run and run.answer is None:
            with suppress(NeverOpened):
                closing = ReceiptEntry.closing(_receipt_of(run.session), outcome="unanswered")
                ReceiptStore(data_folder(home), LOCK_WAIT_S).append(closing)
    raise RoutineError(f"Hermes's history does not hold session {session}")


def _receipt_of(session: str) -> str:
    """The id of a run's receipt. Hermes tells no hook of a failed run, so the next run must be able to find it."""
    return digest(CAPABILITY, session)
