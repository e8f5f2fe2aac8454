"""Puts a call in its conversation: whose it is, what was asked, and which plan it answers to."""

import copy
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....planner.graph import Plan
from ...evidence.history import text_of
from ...storage.recent import Recent
from ...write import notices
from ...write.admission import Admission
from ...write.entries import excerpt
from ...write.queue import WriteQueue
from ...write.records import GatedCall
from ..host import context_limit, current_home, is_background_review
from ..own_words import own_words
from .bypass import outside_runtime
from .preview import surroundings

MAX_REMEMBERED = 1_024
# A turn does not wait long for news; it comes with the next one.
NEWS_WAIT_S = 0.2


@dataclass
class _Origin:
    """What a session's calls answer to. A subagent shares its parent's."""

    conversation: str = ""
    turn: str = ""
    asked: str = ""


class Sessions:
    def __init__(self, order: str | None, plan_of: Callable[[str], Plan | None]) -> None:
        self._order, self._plan_of = order, plan_of
        self._origins: Recent[_Origin] = Recent(MAX_REMEMBERED)

    def begin_turn(self, turn: Mapping[str, Any]) -> str | None:
        """What the model has yet to hear of its held calls. An order tells it that in its own prompt."""
        if turn.get("platform") == "subagent" or is_background_review():
            return None
        session = turn.get("session_id") or ""
        origin = self._origins.obtain(session, _Origin)
        origin.conversation, origin.turn = session, turn.get("turn_id") or ""
        origin.asked = excerpt(own_words(text_of(turn.get("user_message"))), 2_000)
        # Hermes drops what a hook adds to a message with an image.
        if self._order or not isinstance(turn["conversation_history"][-1].get("content"), str):
            return None
        queue = WriteQueue(Path(current_home()), NEWS_WAIT_S)
        if not (decided := queue.news(session)):
            return None
        from hermes_cli.config import load_config_readonly

        news, told = notices.news_within(context_limit(load_config_readonly()), decided)
        queue.mark_reported(told)
        return news

    def adopt(self, ids: Mapping[str, Any]) -> None:
        parent = ids["parent_session_id"]
        origin = self._origins.get(parent) or _Origin(parent)
        self._origins.obtain(ids["child_session_id"], lambda: copy.copy(origin))

    def admission(self, tool: str, arguments: Any, ids: Mapping[str, Any]) -> Admission:
        home, session = Path(current_home()).resolve(), ids.get("session_id") or ""
        origin = self._origins.get(session) or _Origin(session, ids.get("turn_id") or "")
        around = surroundings(home, ids.get("task_id") or "default")
        is_review = is_background_review()
        in_conversation = "agent" if origin.conversation == session else "subagent"
        call = GatedCall(
            tool=tool,
            arguments=_as_the_tool_gets_them(tool, arguments),
            cwd=around.locate("."),
            conversation=self._order or origin.conversation or f"task {ids.get('task_id')}",
            order=self._order,
            session=session,
            turn=ids.get("turn_id") or "",
            actor="background review" if is_review else in_conversation,
            asked=WriteQueue(home).orders.find(self._order).request if self._order else origin.asked,
        )
        plan = None if is_review else self._plan_of(origin.turn)
        return Admission(home, call, around, plan.tasks if plan else None)

    def spend_call(self) -> bool:
        """A review would outlive the order, so it gets none of the budget."""
        return not is_background_review() and WriteQueue(Path(current_home())).spend_call(self._order or "")

    def obstacle(self) -> str | None:
        """Raises if this Hermes cannot find the order, as with another home."""
        WriteQueue(Path(current_home())).orders.find(self._order or "")
        return outside_runtime()


def _as_the_tool_gets_them(tool: str, arguments: Any) -> dict[str, Any]:
    """Hermes turns "5" into 5 between the hook and the middleware. A call must be the same one in both."""
    copied = copy.deepcopy(arguments) if isinstance(arguments, dict) else {}
    coerce = getattr(sys.modules.get("model_tools"), "coerce_tool_args", None)
    return coerce(tool, copied) if coerce else copied
