"""Puts a read of the layer's to the operator's guards: other plugins' hooks and middleware, and shell hooks.

Each is shown the call and the result as Hermes's own tool would have made them, in Hermes's order. One that only
looks changes nothing. If one blocks, asks for approval, or changes the arguments or the result, the read is not
briefed, and the agent meets that guard when it reads for itself.
"""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from ...planner.calls import Call
from ..installed import internals

CALL_PREFIX = "planner-"
MAX_MESSAGE_CHARS = 200
_question: ContextVar[str | None] = ContextVar("planner_question", default=None)


def is_question(tool_call_id: object) -> bool:
    """Whether this call is only being asked about, and so leads to no tool. A model could imitate the id alone."""
    return tool_call_id is not None and tool_call_id == _question.get()


class _NoResult(Exception):
    """Ends a call that was only asked about. A middleware that caches must not keep a made-up result."""


@contextmanager
def _question_id() -> Iterator[str]:
    asking = _question.set(id := CALL_PREFIX + uuid.uuid4().hex[:12])
    try:
        yield id
    finally:
        _question.reset(asking)


def _through_middleware(call: Call, ids: Mapping[str, str]) -> tuple[list[Any], object]:
    """Puts a call to the middleware, with its result in the tool's place. Gives what reached that, and the answer."""
    reached: list[Any] = []

    def tool(arguments: Any) -> str:
        reached.append(arguments)
        if call.result is None:
            raise _NoResult
        return call.result

    with suppress(_NoResult):
        return reached, internals.run_tool_middleware(call.tool, call.arguments, tool, **ids)
    return reached, None


def answer_of_middleware(tool: str, arguments: Mapping[str, Any], ids: Mapping[str, str]) -> object | None:
    """What some middleware would answer in the tool's place. None if the call would reach the tool."""
    with _question_id() as id:
        reached, answer = _through_middleware(Call(tool, dict(arguments)), {**ids, "tool_call_id": id})
    return None if reached else answer


@dataclass(frozen=True, kw_only=True)
class Guards:
    session_id: str
    task_id: str
    turn_id: str

    def objection(self, call: Call) -> str | None:
        try:
            with _question_id() as id:
                return self._objection(call, {**vars(self), "tool_call_id": id, "api_request_id": ""})
        except internals.Missing as error:
            return str(error)

    def _objection(self, call: Call, ids: Mapping[str, str]) -> str | None:
        fire, arguments, result = internals.invoke_hook, deepcopy(dict(call.arguments)), call.result
        shown = {"tool_name": call.tool, "args": arguments, **ids}

        if internals.rewrite_tool_request(call.tool, arguments, **ids).payload != call.arguments:
            return "a guard changes such a call's arguments"
        for answer in fire("pre_tool_call", **shown, middleware_trace=[]):
            if isinstance(answer, dict) and answer.get("action") in ("block", "approve", "modify"):
                return f"a guard stops it ({answer['action']}): {str(answer.get('message'))[:MAX_MESSAGE_CHARS]}"
        ran_with, served = _through_middleware(call._replace(arguments=arguments), ids)
        if ran_with != [call.arguments]:
            return "a guard stops it, or changes its arguments"
        if result is None:
            return None
        if not _is_same(served, result):
            return "a guard changes its result"
        ended = {"result": result, "duration_ms": 0, "status": "ok", "error_type": None, "error_message": None}
        fire("post_tool_call", **shown, **ended, middleware_trace=[])
        rewritten = (text for text in fire("transform_tool_result", **shown, **ended) if isinstance(text, str))
        return None if all(_is_same(text, result) for text in rewritten) else "a guard changes its result"


def _is_same(answer: object, result: str) -> bool:
    """Whether a guard left a result as it was. Parsing it and writing it out again is no change."""
    try:
        return answer == result or (isinstance(answer, str) and json.loads(answer) == json.loads(result))
    except ValueError:
        return False
