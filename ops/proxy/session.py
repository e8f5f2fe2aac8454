"""One client's connection to one shared server, over the SDK's streamable HTTP transport."""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from typing import Any

from anyio import BrokenResourceError, ClosedResourceError
from anyio.streams.memory import MemoryObjectSendStream
from mcp.server.streamable_http import StreamableHTTPServerTransport
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp.types import InitializeRequestParams, JSONRPCMessage

from ...planner.errors import PlannerError
from .pool import Pool, SharedServer
from .process import Message
from .relay import failure

_MAX_WAITING_NOTIFICATIONS = 1000
_log = logging.getLogger(__name__)


class Session:
    def __init__(self, pool: Pool, name: str) -> None:
        self.id = secrets.token_hex(16)
        self.name = name
        self.transport = StreamableHTTPServerTransport(self.id)
        self.last_heard = time.monotonic()
        self.is_ready = asyncio.Event()
        self.server: SharedServer | None = None
        self._pool = pool
        self._outbox: asyncio.Queue[SessionMessage] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()
        self.finished = asyncio.create_task(self._run())

    def deliver(self, message: Message, about: Any = None) -> None:
        if "id" in message or self._outbox.qsize() < _MAX_WAITING_NOTIFICATIONS:
            wrapped = JSONRPCMessage.model_validate({"jsonrpc": "2.0", **message})
            self._outbox.put_nowait(SessionMessage(wrapped, ServerMessageMetadata(related_request_id=about)))

    async def _run(self) -> None:
        async with self.transport.connect() as (incoming, outgoing):
            self._tasks.add(asyncio.create_task(self._write(outgoing)))
            self.is_ready.set()
            try:
                with suppress(ClosedResourceError):
                    async for received in incoming:
                        if isinstance(received, SessionMessage):
                            self._on_message(received.message.model_dump(by_alias=True, exclude_none=True))
            finally:
                for task in self._tasks:
                    task.cancel()
                if self.server:
                    self.server.leave(self)

    async def _write(self, outgoing: MemoryObjectSendStream[SessionMessage]) -> None:
        with suppress(BrokenResourceError, ClosedResourceError):
            while True:
                await outgoing.send(await self._outbox.get())

    def _on_message(self, message: Message) -> None:
        relay = self.server.relay if self.server else None
        if "method" in message and "id" in message:
            task = asyncio.create_task(self._answer(message))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        elif relay and "id" in message:
            relay.respond(self, message)
        elif relay and message["method"] == "notifications/cancelled":
            relay.cancel(self, message.get("params", {}).get("requestId", ""))
        # Other notifications describe one client's state, which a shared server must not take for everyone's.

    async def _answer(self, request: Message) -> None:
        try:
            if request["method"] == "ping":
                # Hermes pings every few minutes. Passed on, that would keep every server running for good.
                self.deliver({"id": request["id"], "result": {}})
            elif self.server and request["method"] != "initialize":
                (await self.server.running()).request(self, request)
            else:
                self.deliver({"id": request["id"], "result": await self._initialize(request)})
        except Exception as error:
            reason = str(error) if isinstance(error, PlannerError | OSError) else f"unexpected {type(error).__name__}"
            _log.warning("cannot serve %r: %s", self.name, reason)
            self.deliver(failure(request["id"], reason))

    async def _initialize(self, request: Message) -> Message:
        try:
            InitializeRequestParams.model_validate(request.get("params"))
        except ValueError:
            raise PlannerError("a session must begin with a valid initialize request") from None
        self.server = self.server or await self._pool.join(self, self.name, request["params"])
        await self.server.running()
        return self.server.greeting
