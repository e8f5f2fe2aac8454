"""Runs an order once: a Hermes is started, works until it is done or must wait, and is ended."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...planner.errors import PlannerError
from ...policy.settings.flags import ORDER_VARIABLE, PREFIX
from ..installed.cron import with_script_output
from ..write import notices
from ..write.entries import headline
from ..write.queue import WriteQueue
from ..write.records import PERMISSION, Order, OrderState
from .gateway import GATEWAY, Gateway, GatewayError, Message, OutOfTime
from .requests import HermesRequest, Person, RequestRelay, response

POLL_S = 0.25
STOP_WAIT_S = 15
HERMES_APPROVAL_WAIT_S = 60
RELAY_MARGIN_S = 5


class RunResult(NamedTuple):
    state: OrderState
    reason: str = ""
    answer: str = ""


class OrderRun:
    def __init__(self, queue: WriteQueue, order: Order, person: Person, command: Sequence[str] = GATEWAY) -> None:
        self._queue, self._order, self._person, self._command = queue, order, person, command
        self._requests = RequestRelay(queue, order, person)
        self._started = time.monotonic()
        self._give_up_at = self._started + order.time_limit_s - order.spent_s
        self._session = ""
        self._is_submitted = False
        self._declined: list[str] = []

    def run(self) -> RunResult:
        """Gives how the run ended. `refused` means that Hermes was given no work."""
        if self._order.model_calls >= self._order.max_calls:
            return self._out_of_calls()
        # Not in the order's directory: Hermes's helpers would import modules from there.
        with Gateway(self._queue.folder, self._environment(), self._command) as self._hermes:
            ending = self._attempt()
        if ending.state == "completed":
            try:
                self._requests.queue_the_rest()
            except PlannerError as error:
                ending = RunResult("failed", f"Hermes's question could not be queued: {error}")
        declined = (*self._order.declined, *self._declined)
        spent_s = self._order.spent_s + time.monotonic() - self._started
        self._queue.orders.change(self._order.id, spent_s=spent_s, declined=declined)
        return ending

    def _attempt(self) -> RunResult:
        try:
            if problem := self._gate_problem():
                return RunResult("refused", f"the write gate is not alive in Hermes: {problem}")
            self._submit()
            ending = self._follow()
            if ending.state == "completed" and (problem := self._gate_problem()):
                return RunResult("failed", f"the write gate broke, and held writes unqueued: {problem}", ending.answer)
            return ending
        except OutOfTime:
            return RunResult("out_of_time", f"it reached its time limit of {self._order.time_limit_s:g} seconds")
        except KeyboardInterrupt:
            return RunResult("interrupted", "it was interrupted")
        except PlannerError as error:
            return RunResult("failed" if self._is_submitted else "refused", str(error))

    def _environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HERMES_SESSION_")}
        for name in ("HERMES_YOLO_MODE", "HERMES_TUI_SIDECAR_URL", "HERMES_CRON_SESSION"):
            inherited.pop(name, None)
        # What the operator types is its own permission to plan and to read.
        ours = {f"{PREFIX}SHADOW": "1", f"{PREFIX}READ": "1", ORDER_VARIABLE: self._order.id}
        # With `dashboard.turn_isolation`, turns would otherwise run in a second process, which we cannot question.
        in_one_process = {"HERMES_COMPUTE_HOST_CHILD": "1"}
        place = {"HERMES_HOME": str(self._queue.home), "TERMINAL_CWD": self._order.cwd}
        return inherited | ours | in_one_process | place

    def _call(self, method: str, **params: Any) -> Message:
        return self._hermes.call(method, self._give_up_at, **params)

    def _gate_problem(self) -> str | None:
        try:
            condition = json.loads(self._call("command.dispatch", name="planner", arg="gate")["output"])
            return condition["problem"] if condition["order"] == self._order.id else "it serves another order"
        except GatewayError as error:
            return f"{error}; check that the plugin is on, with `hermes plugins enable planner`"
        except (ValueError, KeyError, TypeError):
            return "it did not answer; see Hermes's log, and run `hermes planner doctor`"

    def _submit(self) -> None:
        order, news = self._order, self._queue.news(self._order.id)
        if not os.path.isdir(order.cwd):
            raise GatewayError(f"{order.cwd} is no longer a directory")
        with suppress(GatewayError):  # 0.19.0 has no such method, and asks by events.
            self._call("client.capabilities", server_requests=True)
        if order.session:
            folders = [approval.folder for approval in self._queue.active_approvals(order.id)]
            opened, text = self._call("session.resume", session_id=order.session), notices.news(news, folders)
        else:
            opened, text = self._call("session.create", cwd=order.cwd), order.request
            text = with_script_output(order.event_data, text) if order.event_data else text
            self._queue.orders.change(order.id, session=opened["stored_session_id"])
        self._session, self._is_submitted = opened["session_id"], True
        self._queue.mark_reported(news)
        self._call("prompt.submit", session_id=self._session, text=text)

    def _follow(self) -> RunResult:
        checked = 0.0
        while time.monotonic() < self._give_up_at:
            event = self._hermes.next_event(POLL_S)
            if event and (ending := self._handle(event)):
                return ending
            if time.monotonic() - checked >= POLL_S:
                checked = time.monotonic()
                if self._queue.orders.find(self._order.id).wants_more_calls:
                    return self._out_of_calls()
        raise OutOfTime

    def _handle(self, event: Message) -> RunResult | None:
        kind, payload = str(event.get("type")), event.get("payload") or {}
        if kind.endswith(".request"):
            return self._relay(kind, payload, event.get("reply_to"))
        if event.get("session_id") != self._session:
            return None
        if kind in ("tool.start", "subagent.start", "status.update"):
            said = " ".join(
                dict.fromkeys(str(payload[key]) for key in ("name", "context", "goal", "text") if payload.get(key))
            )
            self._person.tell(f"  {headline(said, 110)}")
        elif kind == "error":
            return RunResult("failed", f"Hermes failed: {payload.get('message')}")
        elif kind == "message.complete" and payload.get("status", "complete") != "complete":
            return RunResult("failed", f"Hermes's turn ended with {payload['status']}: {payload.get('text')}")
        elif kind == "message.complete" and not (payload.get("usage") or {}).get("active_subagents"):
            return RunResult("completed", answer=str(payload.get("text") or ""))
        return None

    def _relay(self, kind: str, payload: Message, reply_to: object) -> RunResult | None:
        """Answers one of Hermes's requests. `reply_to` is a JSON-RPC request's id, and None for an event."""
        method = kind.removesuffix(".request")
        requests = HermesRequest.read(kind, payload)
        if not requests:
            self._declined.append(method if reply_to else kind)
        if method == "secret":
            # Viewing a skill asks for the keys that it lacks. An empty answer means "skip", and the turn goes on.
            self._respond(method, payload, reply_to, {"value": ""})
        elif requests:
            answers = [self._requests.answer(request, self._answer_by(request)) for request in requests]
            if None in answers:
                self._stop()
                return RunResult("completed")
            self._respond(method, payload, reply_to, response(payload, requests, answers))
        elif reply_to and method != "sudo":
            self._person.tell(
                f"Declined Hermes's {method} request, which this release of the planner does not understand."
            )
            self._hermes.decline(reply_to, method)
        else:
            self._stop()
            return RunResult("failed", f"Hermes sent a {kind}, which an order cannot answer, so it was declined")
        return None

    def _respond(self, method: str, payload: Message, reply_to: object, result: Message) -> None:
        if reply_to:
            self._hermes.reply(reply_to, result)
        elif method == "approval":
            self._call("approval.respond", session_id=self._session, **result)
        else:
            self._call(f"{method}.respond", request_id=payload.get("request_id"), **result)

    def _answer_by(self, request: HermesRequest) -> float:
        """When to stop waiting. An approval names no request, so a late one would answer Hermes's next."""
        if request.kind != PERMISSION:
            return self._give_up_at
        asked_at, patience_s = time.monotonic(), HERMES_APPROVAL_WAIT_S
        with suppress(GatewayError, KeyError, TypeError, ValueError):
            patience_s = int(self._call("config.get", key="full")["config"]["approvals"]["timeout"])
        return min(self._give_up_at, asked_at + patience_s - RELAY_MARGIN_S)

    def _stop(self) -> None:
        """Lets Hermes wind the turn up, so that the conversation is stored whole."""
        give_up_at = time.monotonic() + STOP_WAIT_S
        with suppress(OutOfTime, GatewayError):
            self._hermes.call("session.interrupt", give_up_at, session_id=self._session)
            while time.monotonic() < give_up_at:
                if (self._hermes.next_event(POLL_S) or {}).get("type") in ("message.complete", "error"):
                    return

    def _out_of_calls(self) -> RunResult:
        return RunResult("out_of_calls", f"it used up its budget of {self._order.max_calls} model calls")
