"""Puts Hermes's own requests for approval and clarification to a person, at the terminal or in the queue."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..approvals.checks import spelled_out
from ..receipts.actor import operator
from ..write.entries import excerpt
from ..write.queue import WriteQueue
from ..write.records import PERMISSION, QUESTION, Action, GatedCall, Order, Preview

ANSWER_WAIT_S = 55


class Person(Protocol):
    """Whoever started the command, and may still be at the terminal."""

    def tell(self, text: str) -> None: ...
    def is_at_terminal(self) -> bool: ...
    def ask(self, question: str, seconds: float) -> str | None: ...


class HermesRequest(NamedTuple):
    kind: str
    """`QUESTION` or `PERMISSION`."""
    text: str
    choices: tuple[str, ...] = ()

    @classmethod
    def read(cls, event: str, payload: Mapping[str, Any]) -> "list[HermesRequest]":
        """The requests in an event, or none if we do not understand it. Later releases ask several at once."""
        if event == "approval.request" and isinstance(payload.get("command"), str):
            description = payload.get("description") or "Hermes asks for approval"
            return [cls(PERMISSION, f"{description}\n{payload['command']}")]
        asked = (payload.get("questions") or [payload]) if event == "clarify.request" else []
        if all(isinstance(each, dict) and isinstance(each.get("question"), str) for each in asked):
            return [cls._question(each["question"], tuple(map(str, each.get("choices") or ()))) for each in asked]
        return []

    @classmethod
    def _question(cls, question: str, choices: tuple[str, ...]) -> "HermesRequest":
        lines = [f"  {number}. {choice}" for number, choice in enumerate(choices, 1)]
        return cls(QUESTION, "\n".join([question, *lines]), choices)


def response(
    payload: Mapping[str, Any], requests: Sequence[HermesRequest], answers: Sequence[str | None]
) -> dict[str, Any]:
    """The answers in the shape that Hermes asked in."""
    if requests[0].kind == PERMISSION:
        return {"choice": answers[0]}
    if questions := payload.get("questions"):
        return {"answers": {each.get("qid"): answer for each, answer in zip(questions, answers, strict=True)}}
    return {"answer": answers[0]}


class RequestRelay:
    def __init__(self, queue: WriteQueue, order: Order, person: Person) -> None:
        self._queue, self._order, self._person = queue, order, person
        self._relayed: set[str] = set()
        self._unanswered: list[tuple[HermesRequest, list[Action]]] = []

    def answer(self, request: HermesRequest, give_up_at: float) -> str | None:
        """A person's answer. Without one, the request is kept for `queue_the_rest`."""
        if request.kind == PERMISSION and self._was_approved(request):
            return "once"
        if self._person.is_at_terminal() and (answer := self._ask(request, give_up_at)):
            return answer
        self._unanswered.append((request, self._queue.actions_of(self._order.id, "running")))
        return None

    def queue_the_rest(self) -> None:
        """Queues the unanswered requests, once Hermes has ended and the fate of its running calls is known."""
        for request, running in self._unanswered:
            action = self._draft(request)
            stopped = self._queue.actions.find(running[0].id) if len(running) == 1 else None
            if request.kind == PERMISSION and stopped and stopped.state == "failed" and not stopped.trusted_by:
                # The request stopped a granted call. One approval covers both, or the two would ask in turns.
                shown = running[0].preview.replace(warning=f"Hermes itself asks: {request.text}")
                action = action.replace(call=running[0].call, digest=stopped.digest, preview=shown)
            self._queue.enter(action)

    def _was_approved(self, request: HermesRequest) -> bool:
        queue = self._queue
        for action in queue.actions_of(self._order.id, "granted", "running"):
            if action.hermes_asked != request.text or action.id in self._relayed:
                continue
            if action.state == "running":
                self._relayed.add(action.id)
                return True
            if action.call.tool == PERMISSION and action.expires > time.time():
                queue.actions.change(action.id, state="done", result="passed on to Hermes", reported=True)
                return True
        return False

    def _ask(self, request: HermesRequest, give_up_at: float) -> str | None:
        prompt = "Allow it once? [y/n]" if request.kind == PERMISSION else "Your answer:"
        typed = self._person.ask(
            f"Hermes asks: {request.text}\n{prompt}", min(ANSWER_WAIT_S, give_up_at - time.monotonic())
        )
        if typed is None:
            return None
        if request.kind == QUESTION:
            state, answer = "answered", spelled_out(typed, request.choices)
        else:
            state, answer = ("done", "once") if typed.lower() in ("y", "yes") else ("rejected", "deny")
        decided = {"decided": time.time(), "decided_by": f"{operator()} at the terminal", "reported": True}
        self._queue.enter(self._draft(request).replace(state=state, result=excerpt(answer), **decided))
        return answer

    def _draft(self, request: HermesRequest) -> Action:
        order = self._order
        call = GatedCall(
            tool=request.kind,
            arguments={"text": request.text, "choices": list(request.choices)},
            cwd=order.cwd,
            conversation=order.id,
            order=order.id,
            actor="hermes",
            asked=order.request,
        )
        verb, first_line = "answer" if request.kind == QUESTION else "allow", request.text.partition("\n")[0]
        return Action.new(
            call,
            Preview(summary=f"{verb}: {first_line}", text=request.text, risk="unknown"),
            self._queue.settings.expiry_s,
            state="proposed" if order.dry_run else "waiting",
            result="this is a dry run" if order.dry_run else "",
            hermes_asked=request.text if request.kind == PERMISSION else None,
        )
