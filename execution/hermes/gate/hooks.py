"""The write gate. It needs only the standard library, and holds a write whenever anything behind it fails.

Each call meets it twice. `pre_tool_call` can hold it, but loses to an earlier plugin's `approve`, which yolo grants.
So only the `tool_execution` middleware, which every call passes on its way to the tool, lets a write run. In 0.19.0
the hook comes first; in later releases it fires inside the middleware. Hermes runs the tool if the middleware raises,
so it never does.
"""

from __future__ import annotations

import json
import logging
import re
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....planner.capabilities.tool_names import needs_no_approval, option_in_read
from ...installed import internals
from ...installed.bypass import COPILOT_REFUSED, copilot_refusal, goes_to_copilot
from ..guards import is_question
from .batch_order import BatchOrder
from .ids import CallIds

if TYPE_CHECKING:
    from ....planner.graph import Plan
    from .in_progress import CallInProgress
    from .session import Decide, Sessions

PROBE = "planner_gate_probe"
BROKEN = (
    "HELD, NOT RUN: the write gate could not queue this call, so it holds it. Do not retry it or try another way. "
    "Reads still work. Tell the user to run `hermes planner status` and to see Hermes's log."
)
# Hermes unwraps each valid `tool_call` before any hook sees it, so one that arrives here leads to no tool.
_MISDIRECTED = (
    "NOT RUN: tool_call takes the name of a tool that tool_search found, and its arguments as an object. "
    "Call any other tool directly."
)
_JOB_LISTING = re.compile(r"hermes cron list(?: --all)?(?: 2>&1)?")
_LOAD_WAIT_S = 5
_FAILURES = (Exception, SystemExit)
# The call that the middleware let through. It comes by again: in a parallel batch, and in a hook that fires inside.
_admitted: ContextVar[tuple[object, Sequence[object]]] = ContextVar("planner_admitted", default=(None, ()))
log = logging.getLogger("hermes_planner")


class Gate:
    def __init__(self, order: str | None, decide: Decide = lambda home, action, choice: None) -> None:
        self.plan_of: Callable[[str], Plan | None] = lambda turn_id: None
        self.approves: Callable[[str, str, Any], bool] = lambda turn_id, tool, arguments: False
        """Whether a person accepted this call as a step of the running job's routine."""
        self._order, self._decide_later = order, decide
        self._screened: deque[object] = deque(maxlen=256)
        """The latest calls that met the hook, and so the other guards, before the middleware."""
        self._batches = BatchOrder()
        self._sessions: Sessions | None = None
        self._loading = threading.Lock()
        self._contexts: dict[Path, Any] = {}
        """By Hermes's home: later releases load a plugin once for each profile."""
        self._scripts: list[str] = []
        """The tasks in which an approved `execute_code` is running."""
        self._fault: BaseException | None = None

    def register(self, ctx: Any) -> None:
        from hermes_constants import get_hermes_home

        self._contexts[get_hermes_home().resolve()] = ctx
        ctx.register_hook("pre_gateway_dispatch", self.pre_gateway_dispatch)
        ctx.register_hook("post_api_request", self.post_api_request)
        ctx.register_hook("pre_tool_call", self.pre_tool_call)
        ctx.register_middleware("tool_execution", self.tool_execution)
        ctx.register_hook("pre_llm_call", self.pre_llm_call)
        ctx.register_hook("on_session_end", self.on_session_end)
        ctx.register_hook("transform_llm_output", self.transform_llm_output)
        ctx.register_hook("subagent_start", self.subagent_start)
        ctx.register_middleware("llm_execution", self.llm_execution)

    def sessions(self) -> Sessions:
        if not self._loading.acquire(timeout=_LOAD_WAIT_S):  # Hermes goes on without waiting for a slow plugin.
            raise TimeoutError("the write gate is still loading")
        try:
            if self._sessions is None:
                from .session import Sessions

                self._sessions = Sessions(
                    self._order, lambda turn_id: self.plan_of(turn_id), self._decide_later, self._contexts
                )
            return self._sessions
        finally:
            self._loading.release()

    def pre_gateway_dispatch(self, gateway: Any = None, **_: Any) -> None:
        with suppress(*_FAILURES):  # A chat's held calls then wait in the queue.
            if self._sessions:
                self._sessions.surfaces.note_gateway(gateway)

    def post_api_request(self, turn_id: str = "", assistant_message: Any = None, **_: Any) -> None:
        with suppress(*_FAILURES):  # The calls are then decided as they come.
            self._batches.note_response(turn_id, [call.id for call in assistant_message.tool_calls or ()])

    def pre_tool_call(self, tool_name: str = "", args: Any = None, **more: Any) -> dict[str, str] | None:
        try:
            ids = CallIds.among(more)
            if tool_name == "tool_call":
                return {"action": "block", "message": _MISDIRECTED}
            if self._passes(tool_name, args, ids) or _lists_jobs(tool_name, args):
                return None
            self._screened.append((ids.api_request_id, _key(tool_name, ids)))
            message = self.sessions().admission(tool_name, args, ids).screen()
        except _FAILURES as error:
            message = self._broken(error)
        return {"action": "block", "message": message} if message else None

    def tool_execution(
        self, next_call: Callable[[Any], Any], tool_name: str = "", args: Any = None, **more: Any
    ) -> Any:
        if tool_name == PROBE:
            return PROBE
        stack = ExitStack()
        try:
            try:
                with self._batches.deciding(ids := CallIds.among(more)):
                    run = self._decide(stack, next_call, tool_name, args, ids)
            except _FAILURES as error:
                run = self._broken(error)
            return json.dumps({"error": run}) if isinstance(run, str) else run()
        finally:
            with suppress(*_FAILURES):
                stack.close()

    def pre_llm_call(self, **turn: Any) -> dict[str, str] | None:
        try:
            news = self.sessions().begin_turn(turn)
        except _FAILURES as error:
            log.warning("planner: could not tell the model of decisions: %r", error)
            return None
        return {"context": news} if news else None

    def transform_llm_output(self, **answer: Any) -> str | None:
        try:
            return self.sessions().with_held_calls(answer)
        except _FAILURES as error:
            log.warning("planner: a job's message could not name its held calls: %r", error)
            return None

    def on_session_end(self, **turn: Any) -> None:
        with suppress(*_FAILURES):  # An approval covers no other turn, and the next one ends it.
            self.sessions().end_turn(turn)

    def subagent_start(self, parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
        with suppress(*_FAILURES):  # The subagent is then gated as a conversation of its own.
            self.sessions().adopt(parent_session_id, child_session_id)

    def llm_execution(self, request: Any, next_call: Callable[[Any], Any], **call: Any) -> Any:
        """Middleware cannot end a turn, so a call past an order's budget waits for the order to end this Hermes."""
        if goes_to_copilot(call):
            self._fault = RuntimeError(COPILOT_REFUSED)
            return copilot_refusal()
        try:
            may_call = not self._order or self.sessions().spend_call()
        except _FAILURES as error:
            self._broken(error)
            may_call = False
        if not may_call:
            threading.Event().wait()
        return next_call(request)

    def condition(self) -> str:
        """For the order that started this Hermes: JSON with what keeps the gate from doing its work, if anything."""
        try:
            if self._fault:
                raise self._fault
            is_in_the_way = internals.run_tool_middleware(PROBE, {}, lambda _: None) == PROBE
            problem = self.sessions().obstacle() if is_in_the_way else "calls do not pass through it"
        except _FAILURES as error:
            problem = f"{type(error).__name__}: {error}"
        return json.dumps({"order": self._order, "problem": problem})

    def _decide(
        self, stack: ExitStack, next_call: Callable[[Any], Any], tool: str, args: Any, ids: CallIds
    ) -> Callable[[], Any] | str:
        """What runs the call while `stack` is open, or else what the model is told."""
        if objection := _MISDIRECTED if tool == "tool_call" else option_in_read(tool, args):
            return objection
        if self._passes(tool, args, ids):
            if tool == "delegate_task" and self._order:
                _wait_for_subagents()
            return lambda: next_call(args)
        if _lists_jobs(tool, args):
            listing = _job_listing("--all" in args["command"])
            return lambda: listing
        self._batches.wait_for_earlier(ids)
        return self._admit(stack, next_call, self.sessions().call_in_progress(tool, args, ids, stack), ids)

    def _admit(
        self, stack: ExitStack, next_call: Callable[[Any], Any], admitted: CallInProgress, ids: CallIds
    ) -> Callable[[], Any] | str:
        call, key = admitted.call, _key(admitted.call.tool, ids)
        if isinstance(arguments := admitted.arguments, str):
            return arguments
        stack.callback(_admitted.reset, _admitted.set((key, [arguments, call.arguments])))
        if call.tool == "execute_code":
            self._scripts.append(ids.task_id)
            stack.callback(self._scripts.remove, ids.task_id)
        has_met_hooks = (ids.api_request_id, key) in self._screened
        if answer := admitted.answer_of_a_guard(ids, has_met_hooks):
            return lambda: answer

        def run() -> Any:
            result = next_call(arguments)
            try:
                return admitted.finish(result)
            except _FAILURES as error:
                log.warning("planner: the outcome of a %s call could not be recorded: %r", call.tool, error)
                return json.dumps({"error": self._broken(error)}) if admitted.is_confined else result

        return run

    def _passes(self, tool: str, args: Any, ids: CallIds) -> bool:
        key, forms = _admitted.get()
        if (key == _key(tool, ids) and args in forms) or is_question(ids.tool_call_id):
            return True
        if needs_no_approval(tool, args):
            return tool != "skill_view" or not _skills_run_commands()
        if ids.turn_id and self.approves(ids.turn_id, tool, args):
            return True
        # A script's own calls carry its task and no turn. Its source was approved whole.
        task = ids.task_id
        return bool(task) and task in self._scripts and not (ids.turn_id or ids.session_id)

    def _broken(self, error: BaseException) -> str:
        self._fault = error
        log.warning("planner: the gate holds a call that it could not queue: %r", error)
        return f"{BROKEN} The cause: {error}." if isinstance(error, internals.Missing) else BROKEN


def _key(tool: str, ids: CallIds) -> tuple[str, str]:
    return tool, ids.tool_call_id


def _lists_jobs(tool: str, args: Any) -> bool:
    """Whether it is this Hermes's `cron list`. On another backend, the shell would reach another Hermes or none."""
    if not (tool == "terminal" and isinstance(args, dict) and _JOB_LISTING.fullmatch(str(args.get("command")))):
        return False
    from hermes_cli.config import load_config_readonly

    from ...installed.host import terminal_backend

    return not args.get("background") and terminal_backend(load_config_readonly()) == "local"


def _job_listing(with_paused: bool) -> str:
    """No shell runs: confined, Hermes cannot read its `.env`, and unconfined, `hermes` may be any program."""
    from tools.cronjob_tools import cronjob

    return json.dumps({"output": cronjob(action="list", include_disabled=with_paused), "exit_code": 0, "error": None})


def _skills_run_commands() -> bool:
    """With `skills.inline_shell`, viewing a skill runs the commands in it."""
    try:
        from hermes_cli.config import load_config_readonly

        return bool((load_config_readonly().get("skills") or {}).get("inline_shell"))
    except _FAILURES:
        return True


def _wait_for_subagents() -> None:
    """An order's Hermes ends with its turn, like a cron job's, so Hermes is told to delegate as it does there."""
    with suppress(*_FAILURES):
        internals.wait_for_subagents()
