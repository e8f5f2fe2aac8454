"""The write gate's hooks, which put each call to `approvals/pipeline.py`.

This file needs only the standard library, and holds a write whenever anything behind it fails.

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
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....planner.calls import Call
from ....planner.capabilities.tool_names import needs_no_approval, option_in_read
from ...installed import internals
from ...installed.bypass import COPILOT_REFUSED, copilot_refusal, goes_to_copilot
from ..guards import is_question
from .batch_order import BatchOrder

if TYPE_CHECKING:
    from ....planner.graph import Plan
    from .session import Sessions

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
_IDS = ("task_id", "session_id", "turn_id", "api_request_id", "tool_call_id")
_LOAD_WAIT_S = 5
_FAILURES = (Exception, SystemExit)
# The call that the middleware let through. It comes by again: in a parallel batch, and in a hook that fires inside.
_admitted: ContextVar[tuple[object, Sequence[object]]] = ContextVar("planner_admitted", default=(None, ()))
log = logging.getLogger("hermes_planner")


class _ToolFailure(Exception):
    """Carries what the tool itself raised past the gate's own failure boundary."""


class Gate:
    def __init__(self, order: str | None) -> None:
        self.plan_of: Callable[[str], Plan | None] = lambda turn_id: None
        self.approves: Callable[[str, str, Any], bool] = lambda turn_id, tool, arguments: False
        """Whether a person accepted this call as a step of the running job's routine."""
        self._order = order
        self._screened: deque[object] = deque(maxlen=256)
        """The latest calls that met the hook, and so the other guards, before the middleware."""
        self._batches = BatchOrder()
        self._sessions: Sessions | None = None
        self._loading = threading.Lock()
        self._contexts: dict[Path, Any] = {}
        """By Hermes's home: later releases load a plugin once for each profile."""
        self._scripts: list[str] = []
        """Hermes's `task_id` of each approved `execute_code` that is running."""
        self._fault: BaseException | None = None

    def register(self, ctx: Any) -> None:
        from hermes_constants import get_hermes_home

        self._contexts[get_hermes_home().resolve()] = ctx
        ctx.register_hook("pre_gateway_dispatch", self.pre_gateway_dispatch)
        ctx.register_hook("post_api_request", self.post_api_request)
        ctx.register_hook("pre_tool_call", self.pre_tool_call)
        ctx.register_middleware("tool_execution", self.tool_execution)
        ctx.register_hook("pre_llm_call", self._aside(lambda sessions, turn: sessions.begin_turn(turn)))
        ctx.register_hook("on_session_end", self._aside(lambda sessions, turn: sessions.end_turn(turn)))
        ctx.register_hook("transform_llm_output", self._aside(lambda sessions, turn: sessions.with_held_calls(turn)))
        ctx.register_hook("subagent_start", self._aside(lambda sessions, child: sessions.adopt(child)))
        ctx.register_middleware("llm_execution", self.llm_execution)

    def sessions(self) -> Sessions:
        if not self._loading.acquire(timeout=_LOAD_WAIT_S):  # Hermes goes on without waiting for a slow plugin.
            raise TimeoutError("the write gate is still loading")
        try:
            if self._sessions is None:
                from .session import Sessions

                self._sessions = Sessions(self._order, lambda turn_id: self.plan_of(turn_id), self._contexts)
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
            call, ids = _call_with_ids(tool_name, args, more)
            if tool_name == "tool_call":
                return {"action": "block", "message": _MISDIRECTED}
            if self._passes(call, ids) or _lists_jobs(call):
                return None
            self._screened.append((ids["api_request_id"], call.tool, call.id))
            message = self.sessions().gated_write(call, ids).screen()
        except _FAILURES as error:
            message = self._broken(error)
        return {"action": "block", "message": message} if message else None

    def tool_execution(
        self, next_call: Callable[[Any], Any], tool_name: str = "", args: Any = None, **more: Any
    ) -> Any:
        if tool_name == PROBE:
            return PROBE
        try:
            call, ids = _call_with_ids(tool_name, args, more)
            with self._batches.deciding(ids["turn_id"], call.id) as mark_decided:
                if objection := _MISDIRECTED if tool_name == "tool_call" else option_in_read(tool_name, args):
                    return json.dumps({"error": objection})
                if not self._passes(call, ids):
                    return _job_listing(call) if _lists_jobs(call) else self._gated(call, ids, next_call, mark_decided)
            if tool_name == "delegate_task" and self._order:
                with suppress(*_FAILURES):  # An order's Hermes ends with its turn, so it delegates as a cron job does.
                    internals.wait_for_subagents()
        except _ToolFailure as failure:
            raise failure.args[0] from None
        except _FAILURES as error:
            return json.dumps({"error": self._broken(error)})
        return next_call(args)

    def llm_execution(self, request: Any, next_call: Callable[[Any], Any], **call: Any) -> Any:
        """Keeps an order to its budget. Middleware cannot end a turn, so a call past it waits for the order's end."""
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
        """Tells the order that started this Hermes, in JSON, what keeps the gate from doing its work, if anything."""
        try:
            if self._fault:
                raise self._fault
            is_in_the_way = internals.run_tool_middleware(PROBE, {}, lambda _: None) == PROBE
            problem = self.sessions().obstacle() if is_in_the_way else "calls do not pass through it"
        except _FAILURES as error:
            problem = f"{type(error).__name__}: {error}"
        return json.dumps({"order": self._order, "problem": problem})

    def _aside(self, hook: Callable[[Sessions, Mapping[str, Any]], object]) -> Callable[..., object]:
        """Makes a hook that may fail. Every write is held without it, and an approval still covers only its turn."""

        def call(**arguments: Any) -> object:
            try:
                return hook(self.sessions(), arguments)
            except _FAILURES as error:
                log.warning("planner: the write gate could not follow a conversation: %r", error)
                return None

        return call

    def _gated(
        self, call: Call, ids: Mapping[str, str], next_call: Callable[[Any], Any], mark_decided: Callable[[], None]
    ) -> object:
        """Runs a write, if it may run, and gives what the model is told."""

        @contextmanager
        def letting_through(*forms: object) -> Iterator[None]:
            mark_decided()
            with ExitStack() as stack:
                stack.callback(_admitted.reset, _admitted.set(((call.tool, call.id), forms)))
                if call.tool == "execute_code":
                    self._scripts.append(ids["task_id"])
                    stack.callback(self._scripts.remove, ids["task_id"])
                yield

        def use_tool(arguments: object) -> object:
            try:
                return next_call(arguments)
            except _FAILURES as error:
                raise _ToolFailure(error) from error

        self._batches.wait_for_earlier(ids["turn_id"], call.id)
        has_met_hooks = (ids["api_request_id"], call.tool, call.id) in self._screened
        return self.sessions().run(call, ids, letting_through, use_tool, has_met_hooks)

    def _passes(self, call: Call, ids: Mapping[str, str]) -> bool:
        """Whether a call needs no decision: it is a read, a routine's step, or part of a call that was let through."""
        key, forms = _admitted.get()
        if (key == (call.tool, call.id) and call.arguments in forms) or is_question(call.id):
            return True
        if needs_no_approval(call.tool, call.arguments):
            return call.tool != "skill_view" or not _skills_run_commands()
        if ids["turn_id"] and self.approves(ids["turn_id"], call.tool, call.arguments):
            return True
        # A script's own calls carry its `task_id` and no turn. Its source was approved whole.
        return bool(ids["task_id"]) and ids["task_id"] in self._scripts and not (ids["turn_id"] or ids["session_id"])

    def _broken(self, error: BaseException) -> str:
        self._fault = error
        log.warning("planner: the gate holds a call that it could not queue: %r", error)
        return f"{BROKEN} The cause: {error}." if isinstance(error, internals.Missing) else BROKEN


def _call_with_ids(tool: str, args: Any, more: Mapping[str, object]) -> tuple[Call, dict[str, str]]:
    """The call, and the ids with which Hermes says whose it is. Each is empty where Hermes gives none."""
    ids = {name: str(more.get(name) or "") for name in _IDS}
    return Call(tool, args if isinstance(args, dict) else {}, ids["tool_call_id"]), ids


def _lists_jobs(call: Call) -> bool:
    """Whether it is this Hermes's `cron list`. On another backend, the shell would reach another Hermes or none."""
    if not _JOB_LISTING.fullmatch(call.command):
        return False
    from hermes_cli.config import load_config_readonly

    from ...installed.host import terminal_backend

    return not call.arguments.get("background") and terminal_backend(load_config_readonly()) == "local"


def _job_listing(call: Call) -> str:
    """Answers `cron list` with no shell: confined, Hermes cannot read its `.env`, and `hermes` may be any program."""
    from tools.cronjob_tools import cronjob

    listing = cronjob(action="list", include_disabled="--all" in call.command)
    return json.dumps({"output": listing, "exit_code": 0, "error": None})


def _skills_run_commands() -> bool:
    """Whether viewing a skill runs the commands in it, as it does with `skills.inline_shell`."""
    try:
        from hermes_cli.config import load_config_readonly

        return bool((load_config_readonly().get("skills") or {}).get("inline_shell"))
    except _FAILURES:
        return True
