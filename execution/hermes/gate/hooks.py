"""Puts each tool call that is no read to `approvals/pipeline.py`, and runs the tool if that lets it through."""

import json
import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ....planner.calls import Call
from ....planner.capabilities.tool_names import needs_no_approval, option_in_read
from ....policy.authority.writes import FILE_TOOLS
from ...installed import internals
from ...installed.bypass import outside_runtime
from ...installed.config_file import live_config, value_at
from ...installed.host import is_background_review, terminal_backend
from ...write.records import GatedCall
from ...write.running import RunningCall, ToolResult
from ..guards import answer_of_middleware, is_question
from ..lifetime import FAILURES, harmless
from .batch_order import BatchOrder
from .runner import overwrite_as_shown, turn_off_linters
from .session import Ids, Sessions, current_queue

if TYPE_CHECKING:
    from .registration import Gate

# Hermes unwraps each valid `tool_call` before any hook sees it, so one that arrives here leads to no tool.
_MISDIRECTED = (
    "NOT RUN: tool_call takes the name of a tool that tool_search found, and its arguments as an object. "
    "Call any other tool directly."
)
_JOB_LISTING = re.compile(r"hermes cron list(?: --all)?(?: 2>&1)?")
# The call that the middleware let through. It comes by again: in a parallel batch, and in a hook that fires inside.
_admitted: ContextVar[tuple[object, Sequence[object]]] = ContextVar("planner_admitted", default=(None, ()))
Tool = Callable[[object], object]


class GateHooks:
    """The gate's work on a call. `Gate` holds the call if any of this raises."""

    def __init__(self, gate: "Gate") -> None:
        self._gate, self._sessions, self._batches = gate, Sessions(gate), BatchOrder()
        self._screened: deque[object] = deque(maxlen=256)
        """The latest calls that met the hook, and so the other guards, before the middleware."""
        self._scripts: list[str] = []
        """Hermes's `task_id` of each approved `execute_code` that is running."""

    def register(self, ctx: Any) -> None:
        ctx.register_hook("post_api_request", harmless(self._batches.note_response))
        self._sessions.register(ctx)

    def screen(self, tool: str, arguments: Any, hermes_ids: Mapping[str, object]) -> str | None:
        """In `pre_tool_call`: what the model is told of a call that is held already here."""
        call, ids = _call_with_ids(tool, arguments, hermes_ids)
        if tool == "tool_call":
            return _MISDIRECTED
        if self._passes(call, ids) or _lists_jobs(call):
            return None
        self._screened.append((tool, ids.api_request_id, call.id))
        return self._sessions.gated_write(call, ids).screen()

    def run(self, tool: str, arguments: Any, hermes_ids: Mapping[str, object], use_tool: Tool) -> ToolResult | None:
        """In the middleware: what the model is told of a write. None for a call that needs no decision."""
        call, ids = _call_with_ids(tool, arguments, hermes_ids)
        with self._batches.arriving(ids.turn_id, call.id):
            if objection := _MISDIRECTED if tool == "tool_call" else option_in_read(tool, arguments):
                return ToolResult.error(objection)
            if not self._passes(call, ids):
                return _job_listing(call) if _lists_jobs(call) else self._run_write(call, ids, use_tool)
        if tool == "delegate_task" and self._gate.order:
            with suppress(*FAILURES):  # An order's Hermes ends with its turn, so it delegates as a cron job does.
                internals.wait_for_subagents()
        return None

    def spend_call(self, id: str) -> bool:
        """Counts one model call, unless the order's budget is used up. A review would outlive it, so it gets none."""
        if is_background_review():
            return False
        with (queue := current_queue()).db.transaction():
            order = queue.orders.find(id)
            may_call = order.model_calls < order.max_calls
            queue.orders.change(id, model_calls=order.model_calls + may_call, wants_more_calls=not may_call)
        return may_call

    def obstacle(self, order: str) -> str | None:
        """What keeps the gate from serving its order. It raises if the order is not found, as in another home."""
        current_queue().orders.find(order)
        return outside_runtime()

    def _passes(self, call: Call, ids: Ids) -> bool:
        """Whether a call needs no decision: it is a read, a routine's step, or part of a call that was let through."""
        key, forms = _admitted.get()
        if (key == (call.tool, call.id) and call.arguments in forms) or is_question(call.id):
            return True
        if needs_no_approval(call.tool, call.arguments):  # With this setting, viewing a skill runs the commands in it.
            return call.tool != "skill_view" or not value_at(live_config(), "skills.inline_shell")
        if ids.turn_id and self._gate.approves(ids.turn_id, call.tool, call.arguments):
            # A trigger knows its own writes by their actions, so there a step goes through the queue.
            return not (self._gate.order and current_queue().orders.find(self._gate.order).event)
        # A script's own calls carry its `task_id` and no turn. Its source was approved whole.
        return bool(ids.task_id) and ids.task_id in self._scripts and not (ids.turn_id or ids.session_id)

    def _run_write(self, call: Call, ids: Ids, use_tool: Tool) -> ToolResult:
        """Hermes is given a confined command's launcher, and not its text. What it does by that text is done here."""

        def let_through(run: RunningCall) -> ToolResult:
            action = run.action
            self._batches.mark_decided(ids.turn_id, call.id)
            with ExitStack() as stack:
                admitted = (call.tool, call.id), (run.arguments, action.call.arguments)
                stack.callback(_admitted.reset, _admitted.set(admitted))
                if call.tool == "execute_code":
                    self._scripts.append(ids.task_id)
                    stack.callback(self._scripts.remove, ids.task_id)
                if call.tool == "write_file" and not (action.is_covered or action.trusted_by):
                    stack.enter_context(overwrite_as_shown())
                if run.is_confined and (answer := _answer_of_a_guard(action.call, ids, has_met_hooks)):
                    result = ToolResult.error("not run, since another plugin answered in its place")
                    result.for_the_model = answer
                    return result
                return ToolResult(use_tool(run.arguments))

        self._batches.wait_for_earlier(ids.turn_id, call.id)
        has_met_hooks = (call.tool, ids.api_request_id, call.id) in self._screened
        if call.tool in FILE_TOOLS and (refusal := turn_off_linters()):
            return ToolResult.error(refusal)
        result = (write := self._sessions.gated_write(call, ids)).run(let_through)
        if result.was_confined and "exit_code" in result.fields:
            _note_exit(write.call, result)
        return result


def _call_with_ids(tool: str, arguments: Any, hermes_ids: Mapping[str, object]) -> tuple[Call, Ids]:
    ids = Ids(*(str(hermes_ids.get(name) or "") for name in Ids._fields))
    return Call(tool, arguments if isinstance(arguments, dict) else {}, ids.tool_call_id), ids


def _lists_jobs(call: Call) -> bool:
    """Whether it is this Hermes's `cron list`. On another backend, the shell would reach another Hermes or none."""
    is_listing = _JOB_LISTING.fullmatch(call.command) and not call.arguments.get("background")
    return bool(is_listing) and terminal_backend(live_config()) == "local"


def _job_listing(call: Call) -> ToolResult:
    """Answers `cron list` with no shell: confined, Hermes cannot read its `.env`, and `hermes` may be any program."""
    from tools.cronjob_tools import cronjob

    listing = cronjob(action="list", include_disabled="--all" in call.command)
    return ToolResult(json.dumps({"output": listing, "exit_code": 0, "error": None}))


def _answer_of_a_guard(call: GatedCall, ids: Ids, has_met_hooks: bool) -> object | None:
    """Shows a command's own text to the other middleware and, in later releases, to every `pre_tool_call`."""
    answer = answer_of_middleware(call.tool, call.arguments, named := ids._asdict())
    if answer is None and not has_met_hooks and (block := internals.ask_tool_hooks(call.tool, call.arguments, **named)):
        return json.dumps({"error": block})
    return answer


def _note_exit(call: GatedCall, result: ToolResult) -> None:
    ran = {"command": call.arguments["command"], "exit_code": result.fields["exit_code"]}
    with suppress(Exception):  # Otherwise Hermes would spend a model call on asking for a test run.
        internals.note_test_run(cwd=call.cwd, session_id=call.session, output=result.fields["output"], **ran)
    with suppress(Exception):  # Otherwise a `grep` that finds nothing would mark a routine's job as failing.
        result.note(internals.exit_code_meaning(*ran.values()), "exit_code_meaning")
