"""Hermes's hooks, as a thin user of `Layer`."""

import atexit
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...planner.calls import Call
from ...planner.capabilities.tool_names import capability_of
from ...planner.graph import Plan
from ...policy.settings.flags import Flags
from ..evidence.briefings import locate
from ..evidence.history import Message, skills_in, text_of
from ..host import Host
from ..installed.host import current_home, is_background_review, session_host
from ..installed.own_words import describes_an_image
from ..installed.prices import prices_of
from ..layer import Layer, tool_needed
from ..turn.turn_receipt import Turn
from .directory import follow_shell
from .forwarded import TypedMessages
from .guards import CALL_PREFIX, Guards
from .lifetime import harmless, lasting
from .outgoing_request import carries, without_unreadable_briefings
from .running_agent import added_system_prompt, session_tools

MAX_OPEN_TURNS = 256
ROUTINE_MODEL = "planner-routine"
"""What a response calls its model when a routine made it, and no provider was asked."""
HOOKS = (
    "pre_gateway_dispatch",
    "pre_llm_call",
    "post_api_request",
    "post_tool_call",
    "api_request_error",
    "on_session_end",
    "on_session_finalize",
)


@dataclass
class _Open:
    turn: Turn
    layer: Layer
    session: str | None
    """None for a background review, which borrows its parent's id."""
    history: Sequence[Message]
    may_exit_at_once: bool
    waited_s: float
    """How much of the deadline the turn has used."""
    ending: str = "unknown"
    """What to record if Hermes never says."""
    has_sent_a_request: bool = False

    def flush(self) -> None:
        started = time.monotonic()
        self.layer.flush(self.waited_s)
        self.waited_s += time.monotonic() - started


def attach(ctx: Any, flags: Flags) -> "Adapter":
    adapter = lasting("_".join(["_hermes_planner_adapter", *flags.in_force()]), lambda: Adapter(flags.in_force()))
    adapter.layer()
    for name in HOOKS:
        ctx.register_hook(name, harmless(getattr(adapter, name)))
    # Any middleware makes Hermes copy each request twice, which shadow must not cost.
    if flags.on("READ"):
        ctx.register_middleware("llm_request", harmless(adapter.llm_request))
    return adapter


class Adapter:
    def __init__(self, flags: Sequence[str]) -> None:
        self._flags = flags
        self._lock = threading.Lock()
        self._layers: dict[str, Layer] = {}
        self._open: dict[str, _Open] = {}
        self._typed = TypedMessages()
        self._had_a_turn = False
        atexit.register(harmless(self.at_exit))

    def layer(self) -> Layer:
        home = current_home()
        with self._lock:
            if home not in self._layers:
                self._layers[home] = Layer(home, flags=self._flags)
            return self._layers[home]

    def plan_of(self, turn_id: str) -> Plan | None:
        current = self._open.get(turn_id)
        return current.turn.plan if current else None

    def pre_gateway_dispatch(self, event: Any, **_: Any) -> None:
        self._typed.note(event)

    def pre_llm_call(
        self,
        turn_id: str,
        session_id: str,
        user_message: object,
        conversation_history: Sequence[Message],
        platform: str,
        task_id: str = "",
        sender_id: str = "",
        **_: Any,
    ) -> dict[str, str] | None:
        started, layer = time.monotonic(), self.layer()
        is_review = platform == "curator" or is_background_review()
        session = None if is_review else session_id
        self._end_forgotten(session)
        tools, prompt = session_tools(session_id), added_system_prompt(session_id)
        request, own_words = self._typed.take(platform, sender_id, "" if is_review else text_of(user_message))

        def host() -> Host:
            withheld = _withheld(is_review, platform, conversation_history[-1].get("content"))
            guards = Guards(session_id=session_id, task_id=task_id, turn_id=turn_id)
            loaded = skills_in(f"{prompt}\n{text_of(user_message)}")
            told = follow_shell(session_host(platform, tools, withheld), task_id)

            def guard(call: Call) -> str | None:
                if "WRITE" in self._flags and call.result is not None:
                    from .routine_hooks import is_left_to_a_routine  # Only WRITE loads the routines.

                    if is_left_to_a_routine(session_id, told, call):
                        return "a step of the job's routine makes this read"
                return guards.objection(call)

            return replace(told, guard=guard, own_words=own_words, loaded_skills=loaded)

        turn = layer.begin(
            request,
            session=session or "",
            history=() if is_review else conversation_history[:-1],
            turn_id=turn_id,
            platform=platform or "unknown",
            host=host,
        )
        # `hermes -z` leaves by os._exit after one turn. A process that starts a second is of another kind.
        is_first, self._had_a_turn = not self._had_a_turn, True
        with self._lock:
            self._open[turn_id] = _Open(
                turn, layer, session, conversation_history, is_first, time.monotonic() - started
            )
        return {"context": turn.briefing} if turn.briefing else None

    def llm_request(self, request: dict[str, Any], turn_id: str, **_: Any) -> dict[str, Any] | None:
        """Takes out the briefings that the session's tools do not cover. It may have been resumed with fewer."""
        current = self._open.get(turn_id)
        layer, history = (current.layer, current.history) if current else (self.layer(), ())
        cleaned = without_unreadable_briefings(request, partial(tool_needed, layer), history)
        if current and not current.has_sent_a_request:
            current.has_sent_a_request = True
            _withdraw_if_lost(current.turn, request, cleaned)
        if cleaned == request:
            return None
        # In place too: each plugin's middleware gets this same object, and the last one's answer is sent.
        request.update(cleaned)
        return {"request": request}

    def post_api_request(
        self, turn_id: str, usage: Mapping[str, int] | None = None, api_duration: float = 0, **call: Any
    ) -> None:
        if (current := self._open.get(turn_id)) and call.get("response_model") != ROUTINE_MODEL:
            current.ending = "unknown"
            kinds = ("input_tokens", "cache_read_tokens", "cache_write_tokens")
            fresh, cached, written = ((usage or {}).get(kind) or 0 for kind in kinds)
            current.turn.saw_model_call(
                fresh + cached + written, cached_tokens=cached, written_tokens=written, seconds=api_duration or 0
            )
            if usage:
                route = (str(call.get(name) or "") for name in ("model", "provider", "base_url"))
                current.turn.priced_by(partial(prices_of, Path(current_home()), *route))

    def post_tool_call(
        self, turn_id: str, tool_name: str, args: Any, status: str = "ok", tool_call_id: str = "", **_: Any
    ) -> None:
        if (current := self._open.get(turn_id)) and not str(tool_call_id).startswith(CALL_PREFIX):
            current.turn.saw_tool_call(
                capability_of(tool_name), args if isinstance(args, Mapping) else {}, status or "ok"
            )

    def api_request_error(self, turn_id: str, **_: Any) -> None:
        """Notes that the turn may have failed. Hermes may try again, or may give up and fire no other hook."""
        if current := self._open.get(turn_id):
            current.ending = "failed"
            if current.may_exit_at_once:
                current.flush()

    def on_session_end(self, turn_id: str = "", completed: bool = True, interrupted: bool = False, **_: Any) -> None:
        with self._lock:
            current = self._open.pop(turn_id, None)
        if current:
            current.turn.end("interrupted" if interrupted else "completed" if completed else "failed")
            if current.may_exit_at_once:
                current.flush()
            _count_skill_uses(current.turn.briefing)

    def on_session_finalize(self, session_id: str | None = None, **_: Any) -> None:
        """Closes the session's turns and stores their receipts, since the gateways can exit without running atexit."""
        self._end_forgotten(session_id)
        self.layer().flush()

    def at_exit(self) -> None:
        for current in list(self._open.values()):
            current.turn.end(current.ending)
        for layer in list(self._layers.values()):
            layer.close()

    def _end_forgotten(self, session: str | None) -> None:
        """Close the turns whose end hook never fired: this session's, and the oldest of too many."""
        with self._lock:
            surplus = len(self._open) - MAX_OPEN_TURNS
            over = [
                turn_id
                for age, (turn_id, current) in enumerate(self._open.items())
                if age <= surplus or (session and current.session == session)
            ]
            forgotten = [self._open.pop(turn_id) for turn_id in over]
        for current in forgotten:
            current.turn.end(current.ending)


def _withheld(is_review: bool, platform: str, content: object) -> str | None:
    """Why this turn gets no briefing, if it does not. `content` is the whole message, images included."""
    if is_review:
        return "a background review gets no briefing"
    if platform == "subagent":
        return "a subagent gets no briefing"
    if not isinstance(content, str) or describes_an_image(content):
        return "a turn with an image gets no briefing"
    return None


def _withdraw_if_lost(turn: Turn, built: Mapping[str, Any], cleaned: Mapping[str, Any]) -> None:
    if not turn.briefing or carries(cleaned, turn.briefing):
        return
    if carries(built, turn.briefing):
        turn.withdraw("the session has no file tools, so the briefing was taken out of the request")
    else:  # As when it joins the message to an earlier one that got no answer.
        turn.withdraw("Hermes left the briefing out of the request")


def _count_skill_uses(briefing: str) -> None:
    """Views each briefed skill, since Hermes's curator archives one that seems unused."""
    for item in (item for found in locate(briefing) for item in found.items):
        if item.capability == "skill_view":
            from tools.registry import registry

            # In a task of its own, or Hermes would tell the agent's next view that it has the text already.
            registry.dispatch("skill_view", {"name": item.arguments.get("name")}, task_id=uuid.uuid4().hex)
