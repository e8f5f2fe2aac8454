"""Puts a call in its conversation: whose it is, what was asked, and which plan it answers to."""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ....planner.errors import PlannerError
from ....planner.graph import Plan
from ...approvals.admission import Admission
from ...approvals.prompting import PersonsChoice
from ...evidence.history import text_of
from ...installed import internals
from ...installed.bypass import outside_runtime
from ...installed.cron import job_of_session, read_jobs
from ...installed.host import context_limit, current_home, is_background_review
from ...installed.own_words import own_words
from ...installed.verdicts import is_silence
from ...storage.recent import Recent
from ...write import job_calls, notices
from ...write.entries import excerpt
from ...write.queue import WriteQueue
from ...write.records import Action, GatedCall, Job, Surface
from ..job_message import with_notice
from .ids import CallIds
from .in_progress import CallInProgress
from .preview import surroundings
from .prompt import HermesPrompt, can_ask
from .surfaces import Surfaces
from .waking import Waker

MAX_REMEMBERED = 1_024
# A turn does not wait long for news; it comes with the next one.
NEWS_WAIT_S = 0.2
Decide = Callable[[Path, str, PersonsChoice], object]
"""Carries out a choice on an action of the queue in a home, as the `queue` command does."""


@dataclass
class _Origin:
    """What a session's calls answer to. A subagent shares its parent's."""

    conversation: str = ""
    turn: str = ""
    asked: str = ""
    surface: Surface | None = None
    is_unattended: bool = False
    """Whether a prompt of this turn timed out. Its other calls then go straight to the queue."""
    job: Job | None = None
    has_answered: bool = False


class Sessions:
    def __init__(
        self, order: str | None, plan_of: Callable[[str], Plan | None], decide: Decide, contexts: Mapping[Path, Any]
    ) -> None:
        self._order, self._plan_of, self._decide = order, plan_of, decide
        self.surfaces = Surfaces()
        self._origins: Recent[_Origin] = Recent(MAX_REMEMBERED)
        self._waker = Waker(self.surfaces, lambda home: contexts.get(home) or next(iter(contexts.values())))
        if "gateway" in sys.argv[1:]:
            with suppress(PlannerError):
                self._watch_waiting_chats(WriteQueue(Path(current_home()).resolve()))

    def begin_turn(self, turn: Mapping[str, Any]) -> str | None:
        """What the model has yet to hear of its held calls. An order tells it that in its own prompt."""
        if turn.get("platform") == "subagent" or is_background_review():
            return None
        session = turn.get("session_id") or ""
        origin = self._origins.obtain(session, _Origin)
        origin.conversation, origin.turn = session, turn.get("turn_id") or ""
        origin.is_unattended = False
        self._waker.note_turn(session, origin.turn)
        origin.asked = excerpt(own_words(text_of(turn.get("user_message"))), 2_000)
        origin.job, origin.has_answered = _job_of(session) if turn.get("platform") == "cron" else None, False
        if origin.job:
            self._origins.obtain(origin.turn, lambda: origin)  # Compression gives the run another session.
            return job_calls.approved_calls(WriteQueue(Path(current_home()), NEWS_WAIT_S), origin.job)
        # Hermes drops what a hook adds to a message with an image.
        if self._order or not isinstance(turn["conversation_history"][-1].get("content"), str):
            return None
        queue = WriteQueue(Path(current_home()), NEWS_WAIT_S)
        decided = queue.news(session)
        folders = _carry_approvals_over(queue, origin, decided)
        if not decided:
            return None
        from hermes_cli.config import load_config_readonly

        news, told = notices.news_within(context_limit(load_config_readonly()), decided, folders)
        queue.mark_reported(told)
        return news

    def with_held_calls(self, answer: Mapping[str, Any]) -> str | None:
        """A job's answer with what waits for approval, or None to leave it as it is."""
        origin = self._origins.get(answer.get("session_id") or "")
        if not (origin and origin.job) or origin.has_answered or answer.get("platform") != "cron":
            return None
        origin.has_answered = True
        is_silent = is_silence(answer["response_text"])
        notice = job_calls.announce(WriteQueue(Path(current_home())), origin.job, origin.turn, is_silent)
        return notice and with_notice(notice, **answer)

    def end_turn(self, turn: Mapping[str, Any]) -> None:
        """An approval ends with its turn, unless the model has yet to hear of it."""
        self._waker.note_end(turn.get("turn_id") or "")
        if self._order or is_background_review():
            return
        queue, session = WriteQueue(Path(current_home()), NEWS_WAIT_S), turn.get("session_id") or ""
        for approval in queue.active_approvals(session):
            if approval.turn == turn.get("turn_id") and queue.actions.find(approval.action).reported:
                queue.end_approval(approval, "its turn ended")

    def adopt(self, parent: str, child: str) -> None:
        origin = self._origins.get(parent) or _Origin(parent)
        self._origins.obtain(child, lambda: copy.copy(origin))

    def admission(self, tool: str, arguments: Any, ids: CallIds) -> Admission:
        home, session = Path(current_home()).resolve(), ids.session_id
        if not self._origins.get(session) and (run := self._origins.get(ids.turn_id)):
            self._origins.obtain(session, lambda: run).conversation = session
        origin = self._origins.get(session) or _Origin(session, ids.turn_id)
        around = surroundings(home, ids.task_id or "default")
        is_review = is_background_review()
        in_conversation = "agent" if origin.conversation == session else "subagent"
        if not (self._order or is_review) and origin.conversation == session:
            origin.surface = self.surfaces.current()
            origin.turn = ids.turn_id or origin.turn  # An approval ends with its turn, even if the hooks are gone.
        job = None if is_review else origin.job
        surface = None if is_review or job else origin.surface
        call = GatedCall(
            tool=tool,
            arguments=_as_the_tool_gets_them(tool, arguments),
            cwd=around.locate("."),
            conversation=self._order or (job and job.owner) or origin.conversation or f"task {ids.task_id}",
            order=self._order,
            session=session,
            turn=ids.turn_id,
            actor="background review" if is_review else in_conversation,
            asked=WriteQueue(home).orders.find(self._order).request if self._order else origin.asked,
            origin_turn=origin.turn,
            surface=surface,
            job=job,
        )
        plan = None if is_review else self._plan_of(origin.turn)
        prompt = None
        # A subagent may work on after its parent's turn, when a chat has nobody to show a prompt to.
        if surface and call.actor == "agent" and can_ask():
            prompt = HermesPrompt(
                surface=surface,
                chat=self.surfaces.chat(surface.key) if surface.kind == "chat" else None,
                is_unattended=lambda: origin.is_unattended,
                on_silence=partial(_note_silence, home, origin),
                on_late_choice=partial(self._decide, home),
            )
        on_hold = partial(self._waker.watch, home, call.conversation, surface) if surface else lambda: None
        return Admission(home, call, around, plan.tasks if plan else None, prompt, on_hold)

    def call_in_progress(self, tool: str, arguments: Any, ids: CallIds, stack: ExitStack) -> CallInProgress:
        return CallInProgress(self.admission(tool, arguments, ids), stack)

    def _watch_waiting_chats(self, queue: WriteQueue) -> None:
        """A chat outlives a restart of the gateway."""
        for call in (action.call for action in queue.waiting()):
            if call.surface and call.surface.kind == "chat":
                self._waker.watch(queue.home, call.conversation, call.surface)

    def spend_call(self) -> bool:
        """A review would outlive the order, so it gets none of the budget."""
        return not is_background_review() and WriteQueue(Path(current_home())).spend_call(self._order or "")

    def obstacle(self) -> str | None:
        """Raises if this Hermes cannot find the order, as with another home."""
        WriteQueue(Path(current_home())).orders.find(self._order or "")
        return outside_runtime()


def _job_of(session: str) -> Job | None:
    """Call it in the run's context, where Hermes has worked out which chat the job delivers to."""
    from gateway.session_context import get_session_env

    if not (id := job_of_session(session)):
        return None
    name = id
    with suppress(PlannerError):
        name = next((job.title for job in read_jobs(Path(current_home())) if job.id == id), id)
    parts = (get_session_env(f"HERMES_CRON_AUTO_DELIVER_{part}", "") for part in ("PLATFORM", "CHAT_ID", "THREAD_ID"))
    return Job(id=id, name=excerpt(name, 80), target=":".join(filter(None, parts)))


def _note_silence(home: Path, origin: _Origin, action: str) -> None:
    if WriteQueue(home).actions.find(action).state == "waiting":
        origin.is_unattended = True


def _carry_approvals_over(queue: WriteQueue, origin: _Origin, news: Sequence[Action]) -> list[str]:
    """A task that was approved after its turn goes on in the turn that hears of it. Gives the folders."""
    folders = []
    for approval in queue.active_approvals(origin.conversation):
        if any(action.id == approval.action for action in news):
            queue.approvals.change(approval.id, turn=origin.turn)
            folders.append(approval.folder)
        elif queue.actions.find(approval.action).reported:
            queue.end_approval(approval, "its turn ended")
    return folders


def _as_the_tool_gets_them(tool: str, arguments: Any) -> dict[str, Any]:
    """Hermes turns "5" into 5 between the hook and the middleware. A call must be the same one in both."""
    copied = copy.deepcopy(arguments) if isinstance(arguments, dict) else {}
    return dict(internals.coerce_arguments(tool, copied))
