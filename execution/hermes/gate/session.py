"""Puts a call in its conversation: whose it is, what was asked, and which plan it answers to."""

import copy
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ....planner.calls import Call
from ....planner.errors import PlannerError
from ....planner.routines.runs import is_own
from ...approvals.pipeline import GatedWrite
from ...evidence.history import text_of
from ...installed import internals
from ...installed.config_file import live_config
from ...installed.cron import job_of_session, read_jobs
from ...installed.host import context_limit, current_home, is_background_review, terminal_backend
from ...installed.own_words import own_words
from ...installed.verdicts import is_silence, objection_to
from ...storage.recent import Recent
from ...storage.sqlite_file import LOCK_WAIT_S
from ...write import job_calls, notices
from ...write.entries import excerpt
from ...write.preview import AgentEnvironment
from ...write.queue import WriteQueue
from ...write.records import Action, GatedCall, Job
from ...write.workspace import protected_folders
from ..job_message import with_notice
from ..lifetime import harmless
from .prompt import HermesPrompt, can_ask
from .surfaces import Origin, Surfaces
from .waking import Waker

if TYPE_CHECKING:
    from .registration import Gate

MAX_REMEMBERED = 1_024
# A turn does not wait long for news; it comes with the next one.
NEWS_WAIT_S = 0.2


class Ids(NamedTuple):
    """How Hermes says whose a call is. Each is empty where Hermes gives none."""

    task_id: str
    session_id: str
    turn_id: str
    api_request_id: str
    tool_call_id: str


class Sessions:
    def __init__(self, gate: "Gate") -> None:
        self._gate, self._order, self._surfaces = gate, gate.order, Surfaces()
        self._origins: Recent[Origin] = Recent(MAX_REMEMBERED)
        self._waker = Waker(self._surfaces)
        with suppress(PlannerError):  # A chat outlives a restart of the gateway.
            for call in (action.call for action in current_queue().waiting()) if "gateway" in sys.argv[1:] else ():
                if call.surface and call.surface.kind == "chat":
                    self._waker.watch(current_queue().home, call.conversation, call.surface)

    def register(self, ctx: Any) -> None:
        """These hooks may fail. Every write is held without them, and an approval still covers only its turn."""
        self._waker.contexts[current_queue().home] = ctx
        ctx.register_hook("pre_gateway_dispatch", harmless(self._surfaces.note_gateway))
        ctx.register_hook("pre_llm_call", harmless(self.begin_turn))
        ctx.register_hook("transform_llm_output", harmless(self.with_held_calls))
        ctx.register_hook("on_session_end", harmless(self.end_turn))
        ctx.register_hook("subagent_start", harmless(self.adopt))

    def begin_turn(self, **turn: Any) -> dict[str, str] | None:
        """Tells the model what it has yet to hear of its held calls. An order does that in its own prompt."""
        if turn.get("platform") == "subagent" or is_background_review():
            return None
        session = turn.get("session_id") or ""
        origin = self._origins.obtain(session, Origin)
        origin.conversation, origin.turn = session, turn.get("turn_id") or ""
        origin.is_unattended = False
        self._waker.note_turn(session, origin.turn)
        origin.asked = excerpt(own_words(text_of(turn.get("user_message"))), 2_000)
        origin.job, origin.has_answered = _job_of(session) if turn.get("platform") == "cron" else None, False
        if origin.job:
            self._origins.obtain(origin.turn, lambda: origin)  # Compression gives the run another session.
            approved = job_calls.approved_calls(current_queue(NEWS_WAIT_S), origin.job)
            return {"context": approved} if approved else None
        # Hermes drops what a hook adds to a message with an image.
        if self._order or not isinstance(turn["conversation_history"][-1].get("content"), str):
            return None
        queue = current_queue(NEWS_WAIT_S)
        decided = queue.news(session)
        folders = _carry_approvals_over(queue, origin, decided)
        if not decided:
            return None
        news, told = notices.news_within(context_limit(live_config()), decided, folders)
        queue.mark_reported(told)
        return {"context": news}

    def with_held_calls(self, **answer: Any) -> str | None:
        """A job's answer with what waits for approval, or None to leave it as it is."""
        origin = self._origins.get(answer.get("session_id") or "")
        if not (origin and origin.job) or origin.has_answered or answer.get("platform") != "cron":
            return None
        origin.has_answered = True
        is_silent = is_silence(answer["response_text"])
        notice = job_calls.announce(current_queue(), origin.job, origin.turn, is_silent)
        return notice and with_notice(notice, **answer)

    def end_turn(self, **turn: Any) -> None:
        """Ends the turn's approved workspace, unless the model has yet to hear of it."""
        self._waker.note_end(turn.get("turn_id") or "")
        if self._order or is_background_review():
            return
        queue, session = current_queue(NEWS_WAIT_S), turn.get("session_id") or ""
        for approval in queue.active_approvals(session):
            if approval.turn == turn.get("turn_id") and queue.actions.find(approval.action).reported:
                queue.end_approval(approval, "its turn ended")

    def adopt(self, **subagent: Any) -> None:
        """Makes a subagent's calls those of its parent's conversation."""
        parent = subagent.get("parent_session_id") or ""
        origin = self._origins.get(parent) or Origin(parent)
        self._origins.obtain(subagent.get("child_session_id") or "", lambda: copy.copy(origin))

    def gated_write(self, call: Call, ids: Ids) -> GatedWrite:
        queue, session, turn = current_queue(), ids.session_id, ids.turn_id
        if not self._origins.get(session) and (run := self._origins.get(turn)):
            self._origins.obtain(session, lambda: run).conversation = session
        origin, around = self._origins.get(session) or Origin(session, turn), _surroundings(queue.home, ids.task_id)
        is_review = is_background_review()
        actor = "background review" if is_review else "agent" if origin.conversation == session else "subagent"
        if actor == "agent" and not self._order:
            origin.surface = self._surfaces.current()
            origin.turn = turn or origin.turn  # An approval ends with its turn, even if the hooks are gone.
        job, plan = (None, None) if is_review else (origin.job, self._gate.plan_of(origin.turn))
        surface = None if is_review or job else origin.surface
        routine_run = self._gate.approves(turn, call.tool, call.arguments)
        gated = GatedCall(
            tool=call.tool,
            # Hermes turns "5" into 5 between the hook and the middleware.
            arguments=dict(internals.coerce_arguments(call.tool, copy.deepcopy(call.arguments))),
            cwd=around.locate("."),
            conversation=self._order or (job and job.owner) or origin.conversation or f"task {ids.task_id}",
            order=self._order,
            session=session,
            turn=turn,
            actor="routine" if routine_run and is_own(call) else actor,
            asked=queue.orders.find(self._order).request if self._order else origin.asked,
            origin_turn=origin.turn,
            surface=surface,
            job=job,
        )
        write = GatedWrite(queue, gated, around, plan.tasks if plan else None, routine_run=routine_run)
        if surface:
            write.on_hold = partial(self._waker.watch, queue.home, gated.conversation, surface)
            # A subagent may work on after its parent's turn, when a chat has nobody to show a prompt to.
            if actor == "agent" and can_ask():
                chat = self._surfaces.chat(surface.key) if surface.kind == "chat" else None
                write.prompt = HermesPrompt(queue.home, origin, surface, chat).ask
        return write


def current_queue(wait_s: float = LOCK_WAIT_S) -> WriteQueue:
    return WriteQueue(Path(current_home()).resolve(), wait_s)


def _surroundings(home: Path, task_id: str) -> AgentEnvironment:
    """Asks Hermes where a call would land."""
    from agent.runtime_cwd import resolve_agent_cwd
    from hermes_constants import get_subprocess_home

    cwd, tilde = internals.resolve_path(".", task_id or "default"), get_subprocess_home() or os.path.expanduser("~")

    def locate(path: str) -> str:
        return str(Path(cwd, tilde + path[1:] if path == "~" or path.startswith("~/") else os.path.expanduser(path)))

    backend = terminal_backend(live_config())
    return AgentEnvironment(backend, str(resolve_agent_cwd()), protected_folders(home), locate, objection_to)


def _job_of(session: str) -> Job | None:
    """The job that a session runs. Call it in the run's context, where Hermes knows which chat it delivers to."""
    from gateway.session_context import get_session_env

    if not (id := job_of_session(session)):
        return None
    name = id
    with suppress(PlannerError):
        name = next((job.title for job in read_jobs(Path(current_home())) if job.id == id), id)
    parts = (get_session_env(f"HERMES_CRON_AUTO_DELIVER_{part}", "") for part in ("PLATFORM", "CHAT_ID", "THREAD_ID"))
    return Job(id=id, name=excerpt(name, 80), target=":".join(filter(None, parts)))


def _carry_approvals_over(queue: WriteQueue, origin: Origin, news: Sequence[Action]) -> list[str]:
    """Moves a workspace that was approved after its turn to the turn that hears of it, and gives the folders."""
    folders = []
    for approval in queue.active_approvals(origin.conversation):
        if any(action.id == approval.action for action in news):
            queue.approvals.change(approval.id, turn=origin.turn)
            folders.append(approval.folder)
        elif queue.actions.find(approval.action).reported:
            queue.end_approval(approval, "its turn ended")
    return folders
