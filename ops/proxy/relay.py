"""Runs one stdio server, and carries the messages of many clients to it and back, changing nothing but their ids."""

import asyncio
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .launch import Launch

if TYPE_CHECKING:
    from .session import ProxySession

Message = dict[str, Any]

_WATCHDOG = str(Path(__file__).with_name("watchdog.py"))
_MAX_MESSAGE_BYTES = 64 * 2**20
_INTERNAL_ERROR = -32603
# Hermes repeats a call whose error reads like a lost connection, so these must not.
_INTERRUPTED = (
    "The shared MCP server stopped before it answered. The call was not repeated and may have taken effect. "
    "The server starts again on the next call."
)
_GIVEN_UP = "The call was cancelled or outlasted the server's `timeout`. It may have taken effect."
_AMBIGUOUS = "The shared proxy cannot tell which client this is for. Use `mcp share --exclude` for this server."
_MAY_LINGER_S = 300
_PING_S = 2


def encode(message: Message) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def parse_message(text: bytes) -> Message | None:
    """The JSON-RPC message in a text, or None if it is none."""
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict) or not isinstance(message.get("id", 0), int | str):
        return None
    if "method" in message:
        is_sound = isinstance(message["method"], str) and isinstance(message.get("params") or {}, dict)
    else:
        is_sound = "id" in message and isinstance(message.get("error", message.get("result")), dict)
    return message if is_sound else None


@dataclass
class _Call:
    client: "ProxySession | None"
    """None for the proxy's own."""
    id: Any = None
    progress_token: Any = None
    answer: asyncio.Future[Message] = field(default_factory=asyncio.Future)
    """Once it is done, nobody waits, though the server may still be at work."""
    deadline: asyncio.TimerHandle | None = None


def failure(text: str) -> Message:
    return {"error": {"code": _INTERNAL_ERROR, "message": text}}


class Relay:
    """One run of a stdio server, under its watchdog."""

    def __init__(self, child: asyncio.subprocess.Process, lifeline: int, broadcast: Callable[[Message], None]) -> None:
        assert child.stdin and child.stdout
        self.child, self._input, self._output = child, child.stdin, child.stdout
        self.started = self.last_used = time.monotonic()
        self._lifeline = os.fdopen(lifeline, "wb")
        self._broadcast = broadcast
        self._ids = itertools.count()
        self._calls: dict[Any, _Call] = {}
        self._questions: dict[str, tuple[ProxySession, Any]] = {}
        self._checking: asyncio.Task[None] | None = None
        self.finished = asyncio.create_task(self._listen())

    @classmethod
    async def start(cls, name: str, launch: Launch, log: Path, broadcast: Callable[[Message], None]) -> Self:
        log.parent.mkdir(exist_ok=True)
        with log.open("a", encoding="utf-8") as errors:
            print(f"\n===== [{time.strftime('%F %T')}] the shared proxy starts {name!r} =====", file=errors, flush=True)
            watched, lifeline = os.pipe()
            try:
                child = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-I", "-S", _WATCHDOG, str(watched), *launch.argv),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=errors,
                    env=dict(launch.env),
                    cwd=Path.home(),
                    pass_fds=[watched],
                    start_new_session=True,
                    limit=_MAX_MESSAGE_BYTES,
                )
            except BaseException:
                os.close(lifeline)
                raise
            finally:
                os.close(watched)
        return cls(child, lifeline, broadcast)

    @property
    def is_open(self) -> bool:
        return not self._lifeline.closed

    @property
    def is_busy(self) -> bool:
        return any(not call.answer.done() for call in self._calls.values())

    @property
    def has_calls(self) -> bool:
        """Whether the server may be at work on a call, even on one that was given up."""
        return bool(self._calls)

    def send(self, message: Message) -> None:
        if not self._input.is_closing():
            self._input.write(encode(message) + b"\n")

    def close(self) -> None:
        """Ends the server's input. The watchdog sees to the rest."""
        self._input.close()
        self._lifeline.close()

    async def ask(self, method: str, params: Message) -> Message:
        """The answer to a request of the proxy's own."""
        number, call = next(self._ids), _Call(None)
        try:
            return await self._begin(number, call, {"method": method, "params": params})
        finally:
            self._calls.pop(number, None)

    async def call(self, client: "ProxySession", message: Message, timeout: float | None) -> Message:
        """Passes a client's call on, and gives the answer. A 1.x client gives up without a word, hence the timeout."""
        number, params = next(self._ids), message.get("params") or {}
        meta = params.get("_meta")
        token = meta.get("progressToken") if isinstance(meta, dict) else None
        if token is not None:
            message = message | {"params": params | {"_meta": params["_meta"] | {"progressToken": number}}}
        call = _Call(client, message["id"], token)
        if timeout:
            call.deadline = asyncio.get_running_loop().call_later(timeout, self._on_overdue, number)
        try:
            return await asyncio.shield(self._begin(number, call, message))
        finally:
            self._give_up(number)

    async def wait_until_checked(self) -> None:
        """Waits while the server is checked for being stuck, since a call sent meanwhile would be lost with it."""
        if self._checking and not self._checking.done():
            await asyncio.wait([self._checking])

    def respond(self, client: "ProxySession", message: Message) -> None:
        asked, original = self._questions.get(message["id"], (None, None))
        if asked is client:
            del self._questions[message["id"]]
            self.send(message | {"id": original})

    def cancel(self, client: "ProxySession", request_id: Any = None) -> None:
        """Gives up one call of this client, or all of them."""
        for number, call in self._calls.items():
            if call.client is client and request_id in (None, call.id):
                self._give_up(number)

    def drop(self, client: "ProxySession") -> None:
        self.cancel(client)
        for question in list(self._questions):
            self.respond(client, failure("The client has left.") | {"id": question})

    def _begin(self, number: int, call: _Call, message: Message) -> asyncio.Future[Message]:
        self._calls[number] = call
        if self.is_open:
            self.send(message | {"id": number})
        else:
            self._on_answer(failure(_INTERRUPTED) | {"id": number})
        return call.answer

    def _give_up(self, number: int) -> None:
        if (call := self._calls.get(number)) and not call.answer.done():
            call.answer.set_result(failure(_GIVEN_UP))
            self.last_used = time.monotonic()
            self.send({"method": "notifications/cancelled", "params": {"requestId": number}})

    def _on_overdue(self, number: int) -> None:
        self._give_up(number)
        asyncio.get_running_loop().call_later(_MAY_LINGER_S, self._calls.pop, number, None)
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._stop_if_stuck(number))

    async def _stop_if_stuck(self, overdue: int) -> None:
        """Stops a server that ignores a ping, or every client would wait behind its overdue call."""
        try:
            await asyncio.wait_for(self.ask("ping", {}), _PING_S)
        except TimeoutError:
            if overdue in self._calls:
                self.close()

    async def _listen(self) -> None:
        try:
            while line := await self._output.readline():
                if not (message := parse_message(line)):
                    continue  # Some servers print a banner.
                if "method" not in message:
                    self._on_answer(message)
                elif "id" in message:
                    self._on_question(message)
                else:
                    self._on_notification(message)
        except ValueError:
            pass  # A line over the limit ends the server.
        finally:
            self.close()
            for number in list(self._calls):
                self._on_answer(failure(_INTERRUPTED) | {"id": number})
            while await self._output.read(2**16):
                pass
            await self.child.wait()

    def _on_answer(self, message: Message) -> None:
        self.last_used = time.monotonic()
        # The SDK's own client accepts an id that comes back as text.
        if call := self._calls.pop(int(message["id"]) if str(message["id"]).isdecimal() else None, None):
            if call.deadline:
                call.deadline.cancel()
            if not call.answer.done():
                # A server whose input was closed may answer "Connection closed".
                call.answer.set_result(failure(_INTERRUPTED) if "error" in message and not self.is_open else message)

    def _on_question(self, message: Message) -> None:
        """Passes a server's own request to the one client that it can be for. The request does not say which."""
        if message["method"] == "ping":
            self.send({"id": message["id"], "result": {}})
            return
        waiting = {call.client for call in self._calls.values() if call.client and not call.answer.done()}
        # A call that was given up may still be running. A model's answer goes only to the server, so that need not
        # hold up sampling, but the wrong person must never be asked.
        is_sampling = message["method"] == "sampling/createMessage"
        possible = waiting if is_sampling else {call.client for call in self._calls.values() if call.client}
        if not waiting or len(possible) > 1:
            self.send(failure(_AMBIGUOUS) | {"id": message["id"]})
            return
        client, question = waiting.pop(), f"{self.child.pid}-{next(self._ids)}"
        self._questions[question] = (client, message["id"])
        client.deliver(message | {"id": question})

    def _on_notification(self, message: Message) -> None:
        params = message.get("params") or {}
        if message["method"] == "notifications/progress":
            token = params.get("progressToken")
            call = self._calls.get(token) if isinstance(token, int) else None
            if call and call.client and call.progress_token is not None:
                call.client.deliver(message | {"params": params | {"progressToken": call.progress_token}})
        elif message["method"] == "notifications/cancelled":
            for question, (client, original) in self._questions.items():
                if original == params.get("requestId"):
                    client.deliver(message | {"params": params | {"requestId": question}})
        else:
            self._broadcast(message)
