"""Carries the messages of many clients to one run of a server and back, changing nothing but their ids."""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from mcp.types import INTERNAL_ERROR

from .process import Message, ServerProcess

# Hermes repeats a call whose error reads like a lost connection, so this must not.
_INTERRUPTED = (
    "The shared MCP server stopped before it answered. The call was not repeated and may have taken effect. "
    "The server starts again on the next call."
)
_AMBIGUOUS = "The shared proxy cannot tell which client this is for. Use `mcp share --exclude` for this server."
_MAY_LINGER_S = 300


class Client(Protocol):
    def deliver(self, message: Message, about: Any = None) -> None:
        """Never waits, so a stalled client holds up no other. `about` is the id of the client's own request."""


@dataclass
class _Call:
    client: Client
    id: Any
    progress_token: Any
    abandoned: float | None = None


def failure(request_id: Any, text: str) -> Message:
    return {"id": request_id, "error": {"code": INTERNAL_ERROR, "message": text}}


class Relay:
    def __init__(self, process: ServerProcess, broadcast: Callable[[Message], None]) -> None:
        self.process = process
        self.last_used = time.monotonic()
        self._broadcast = broadcast
        self._ids = itertools.count(1)
        self._calls: dict[Any, _Call] = {}
        self._questions: dict[str, tuple[Client, Any]] = {}
        self._greeting: asyncio.Future[Message | None] = asyncio.get_running_loop().create_future()
        self.finished = asyncio.create_task(self._listen())

    @property
    def is_busy(self) -> bool:
        return any(call.abandoned is None for call in self._calls.values())

    async def initialize(self, params: Message) -> Message | None:
        """The server's answer, or None if it exits first."""
        self.process.send({"id": 0, "method": "initialize", "params": params})
        answer = await asyncio.shield(self._greeting)
        self.process.send({"method": "notifications/initialized"})
        self.last_used = time.monotonic()
        return answer

    def request(self, client: Client, message: Message) -> None:
        number, params = next(self._ids), message.get("params") or {}
        meta = params.get("_meta")
        token = meta.get("progressToken") if isinstance(meta, dict) else None
        if token is not None:
            message = message | {"params": params | {"_meta": params["_meta"] | {"progressToken": number}}}
        self._calls[number] = _Call(client, message["id"], token)
        self.process.send(message | {"id": number})

    def respond(self, client: Client, message: Message) -> None:
        asked, original = self._questions.get(message["id"], (None, None))
        if asked is client:
            del self._questions[message["id"]]
            self.process.send(message | {"id": original})

    def cancel(self, client: Client, request_id: Any = None) -> None:
        """Give up one call of this client, or all of them."""
        for number, call in self._calls.items():
            if call.client is client and call.abandoned is None and request_id in (None, call.id):
                call.abandoned = self.last_used = time.monotonic()
                self.process.send({"method": "notifications/cancelled", "params": {"requestId": number}})

    def drop(self, client: Client) -> None:
        self.cancel(client)
        for question in list(self._questions):
            self.respond(client, failure(question, "The client has left."))

    async def _listen(self) -> None:
        try:
            async for message in self.process.messages():
                if "method" not in message:
                    self._on_answer(message)
                elif "id" in message:
                    self._on_question(message)
                else:
                    self._on_notification(message)
        finally:
            self.process.close()
            if not self._greeting.done():
                self._greeting.set_result(None)
            for number in list(self._calls):
                self._on_answer(failure(number, _INTERRUPTED))
            await self.process.wait()

    def _on_answer(self, message: Message) -> None:
        self.last_used = time.monotonic()
        # The SDK's own client accepts an id that comes back as text.
        number = int(message["id"]) if str(message["id"]).isdecimal() else None
        if number == 0 and not self._greeting.done():
            self._greeting.set_result(message)
        elif call := self._calls.pop(number, None):
            call.client.deliver(message | {"id": call.id})

    def _on_question(self, message: Message) -> None:
        """Sampling and elicitation do not say which call they serve, and the wrong person must never be asked."""
        if message["method"] == "ping":
            self.process.send({"id": message["id"], "result": {}})
            return
        since = time.monotonic() - _MAY_LINGER_S
        calls = [call for call in self._calls.values() if call.abandoned is None or call.abandoned > since]
        waiting = [call for call in calls if call.abandoned is None]
        if not waiting or len({call.client for call in calls}) > 1:
            self.process.send(failure(message["id"], _AMBIGUOUS))
            return
        question = f"{self.process.pid}-{next(self._ids)}"
        self._questions[question] = (waiting[0].client, message["id"])
        waiting[0].client.deliver(message | {"id": question}, about=waiting[0].id)

    def _on_notification(self, message: Message) -> None:
        params = message.get("params") or {}
        if message["method"] == "notifications/progress":
            token = params.get("progressToken")
            if isinstance(token, int) and (call := self._calls.get(token)) and call.progress_token is not None:
                call.client.deliver(message | {"params": params | {"progressToken": call.progress_token}}, call.id)
        elif message["method"] == "notifications/cancelled":
            for question, (client, original) in self._questions.items():
                if original == params.get("requestId"):
                    client.deliver(message | {"params": params | {"requestId": question}})
        else:
            self._broadcast(message)
