"""Hermes's hooks for routines, which answer in the model's place. Any failure here leaves the run to the model."""

import logging
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...planner.calls import Call
from ...planner.prefetch.slots import filled
from ...planner.routines.routine import Answer, Steps, Wake
from ...planner.routines.runs import is_own
from ...planner.routines.wording import Place, meaning_of
from ...policy.settings.flags import ORDER_VARIABLE
from ..evidence.situation import day_of
from ..host import Host
from ..installed.cron import job_of_session
from ..installed.host import current_home
from ..routines.jobs import Jobs
from ..routines.run import RoutineRun
from ..routines.store import RoutineStore
from ..write.queue import WriteQueue
from .api_modes import RESPONSES, Request, asked_in, calls_in, messages_key, response, tool_name
from .job_message import with_notice
from .lifetime import FAILURES, lasting
from .outgoing_request import plain_name
from .woken_request import with_fewer_tools, without_steps

MAX_OPEN_RUNS = 64
BEGIN_LIMIT_S = 5
log = logging.getLogger("hermes_planner")


@dataclass
class _Open:
    run: RoutineRun
    session: str
    """Compression gives a run a new one."""


def attach_routines(ctx: Any, gate: Any) -> None:
    """Registers the routines' hooks. They outlast a reload of the plugin, so no run loses or repeats its steps."""
    hooks = lasting("_hermes_planner_routines", lambda: RoutineHooks(bool(gate)))
    ctx.register_middleware("llm_execution", hooks.llm_execution)
    ctx.register_middleware("tool_execution", hooks.tool_execution)
    ctx.register_hook("transform_llm_output", hooks.transform_llm_output)
    if gate:
        gate.approves = hooks.approves


class RoutineHooks:
    def __init__(self, is_gated: bool) -> None:
        self._is_gated = is_gated
        self._open: dict[str, _Open] = {}

    def llm_execution(self, request: Request, next_call: Callable[[Request], Any], **call: Any) -> Any:
        mode, turn, session = (str(call.get(name) or "") for name in ("api_mode", "turn_id", "session_id"))
        calls: list[Call] = []
        try:
            if mode in RESPONSES and turn not in self._open and _is_first_request(request):
                self._begin(turn, session)
            if turn in self._open or _began_with_steps(request):
                calls = calls_in(request)
            if current := self._open.get(turn):
                current.session = session
                if answered := self._move(current.run, request, mode, calls):
                    return answered
        except FAILURES as error:
            log.warning("planner: the routine leaves this run to the model: %r", error)
            if current := self._open.get(turn):
                current.run.wake(Wake(f"the routine failed: {error!r}"))
        try:
            run = current.run if (current := self._open.get(turn)) else None
            request = without_steps(request, calls, run.uncovered if run else "")
            if run and run.tools is not None:
                request = with_fewer_tools(request, mode, run.tools, calls)
        except FAILURES as error:
            log.warning("planner: the request goes out as Hermes built it: %r", error)
        return next_call(request)

    def tool_execution(self, tool_name: str, args: Any, next_call: Callable[[Any], Any], **ids: Any) -> Any:
        try:
            if (current := self._open.get(ids.get("turn_id") or "")) and isinstance(args, Mapping):
                call = Call(tool_name, args, str(ids.get("tool_call_id")))
                if (saved := current.run.saved_result(call)) is not None:
                    return saved
                if self._is_gated and not is_own(call) and (step := current.run.approved_form(call)):
                    args = dict(step.arguments)  # The person approved these words, and no others.
        except FAILURES as error:
            log.warning("planner: a routine could not look at a call: %r", error)
        return next_call(args)

    def approves(self, turn_id: str, tool: str, arguments: Any) -> str | None:
        """For the write gate: the run's receipt, if a person has accepted this call as a step of this run's job."""
        current = self._open.get(turn_id)
        is_a_step = current and isinstance(arguments, Mapping) and current.run.approved_form(Call(tool, arguments))
        return current.run.receipt if current and is_a_step else None

    def transform_llm_output(self, response_text: str, session_id: str, **others: Any) -> str | None:
        try:
            turn = next((turn for turn, current in list(self._open.items()) if current.session == session_id), None)
            if turn is None or not (notice := self._open.pop(turn).run.finish(response_text)):
                return None
            return with_notice(notice, response_text, session_id=session_id, **others)
        except FAILURES as error:
            log.warning("planner: a routine's run could not be closed: %r", error)
            return None

    def _begin(self, turn: str, session: str) -> None:
        if not (os.environ.get(ORDER_VARIABLE) or job_of_session(session)):
            return
        home = Path(current_home())

        def begin() -> RoutineRun | None:
            return RoutineRun.begin(home, job, session) if (job := _job_of(home, session)) else None

        if run := _within(BEGIN_LIMIT_S, begin):
            for oldest in list(self._open)[:-MAX_OPEN_RUNS]:
                self._open.pop(oldest, None)
            self._open[turn] = _Open(run, session)

    def _move(self, run: RoutineRun, request: Request, mode: str, calls: list[Call]) -> object | None:
        names = [tool_name(schema) for schema in request.get("tools") or ()]
        if names and all(name.startswith("mcp_") for name in names):
            calls, names = [call._replace(tool=plain_name(call.tool)) for call in calls], list(map(plain_name, names))
        match run.move(calls, names):
            case Steps(steps):
                return response(mode, calls=steps)
            case Answer(text):
                return response(mode, text)
        return None


def is_left_to_a_routine(session: str, host: Host, read: Call) -> bool:
    """Whether a step of this run's routine makes a read, which a briefing would then give a second time."""
    job = _job_of(home := Path(current_home()), session)
    routine = RoutineStore(home).routines().get(job) if job else None
    if not routine or routine.removed:
        return False
    place, today = Place(host.cwd, host.cwd, host.tilde), day_of(host.timezone)

    def key(call: Call) -> str:
        whole = {name: value for name, value in call.arguments.items() if name not in ("offset", "limit")}
        return meaning_of(filled(Call(call.tool, whole), "", today), place).key

    return key(read) in {key(Call(step.capability, step.arguments)) for step in routine.plan.tasks}


def _job_of(home: Path, session: str) -> str | None:
    order = os.environ.get(ORDER_VARIABLE)
    if order and (ordered := WriteQueue(home).orders.find(order)).session == session:  # Not its subagent's.
        return Jobs(home).of_order(ordered)
    return job_of_session(session)


def _is_first_request(request: Request) -> bool:
    """Whether this is a session's first request. A later turn and a background review both bring a history."""
    roles = [message.get("role") for message in request[messages_key(request)]]
    return [role for role in roles if role not in ("system", "developer")] == ["user"]


def _began_with_steps(request: Request) -> bool:
    """Whether a routine made the session's first calls. The session may have been resumed long after."""
    return any(is_own(call) for message in request.get(messages_key(request), ())[:4] for call in asked_in(message))


def _within(seconds: float, work: Callable[[], RoutineRun | None]) -> RoutineRun | None:
    """Runs `work` with a time limit, so that a locked or hanging file cannot hold the job up."""
    done: Future[RoutineRun | None] = Future()

    def attempt() -> None:
        try:
            done.set_result(work())
        except FAILURES as error:
            done.set_exception(error)

    threading.Thread(target=copy_context().run, args=(attempt,), name="planner-routine", daemon=True).start()
    return done.result(seconds)
