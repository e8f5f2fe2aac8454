"""One client's connection to one shared server."""

import asyncio
import time

from ..reaper.processes import Process
from .relay import Message, failure
from .server import SharedServer, explain

_MAX_WAITING_NOTIFICATIONS = 1000
# For a client whose process cannot be watched. A living Hermes pings, and reconnects if its session is gone.
_FORGET_SILENT_S = 3600
# Progress travels on another connection than the answer, and a client drops what comes after that.
_HEAD_START_S = 0.05


class ProxySession:
    def __init__(self, path: str, server: SharedServer, process: Process | None, is_resumed: bool) -> None:
        self.path = path
        self.events: asyncio.Queue[Message | None] = asyncio.Queue()
        """None ends it."""
        self.listeners = 0
        self.has_lost_its_stream = is_resumed
        """Whether it began under an earlier run of the proxy, and has not asked for its events since."""
        self._server, self._process = server, process
        self._last_heard, self._last_event = time.monotonic(), 0.0
        self._is_over = False
        server.clients.add(self)

    @property
    def is_deserted(self) -> bool:
        """Whether its client is gone. A Hermes that is killed never says goodbye, and nor does `hermes -z`."""
        is_silent = not self.listeners and time.monotonic() - self._last_heard > _FORGET_SILENT_S
        return self._is_over or is_silent or bool(self._process and not self._process.is_alive())

    def close(self) -> None:
        self._is_over = True
        self.events.put_nowait(None)
        self._server.leave(self)

    def deliver(self, message: Message) -> None:
        """Takes anything but an answer. It never waits, so a stalled client holds up no other."""
        if "id" in message or self.events.qsize() < _MAX_WAITING_NOTIFICATIONS:
            self._last_event = time.monotonic()
            self.events.put_nowait(message)

    def notify(self, message: Message) -> None:
        """Takes a client's notification, or its answer to the server's request."""
        relay = self._server.relay
        if relay and "id" in message:
            relay.respond(self, message)
        elif relay and message["method"] == "notifications/cancelled":
            relay.cancel(self, (message.get("params") or {}).get("requestId", ""))
        # Other notifications describe one client's state, which a shared server must not take for everyone's.

    async def answer(self, request: Message) -> Message:
        self._last_heard = time.monotonic()
        try:
            answer = await self._answer(request)
        except Exception as error:
            answer = failure(explain(error))
        if time.monotonic() - self._last_event < _HEAD_START_S:
            await asyncio.sleep(_HEAD_START_S)
        return answer | {"id": request["id"]}

    async def _answer(self, request: Message) -> Message:
        method, server = request["method"], self._server
        if method == "ping":
            # Hermes pings every few minutes. Passed on, that would keep every server running for good.
            return {"result": {}}
        if method == "initialize":
            try:
                return {"result": await server.greeting()}
            except BaseException:
                self._is_over = True
                raise
        tools = server.catalog and server.catalog.tools
        if method == "tools/list" and tools and not server.is_free and not (request.get("params") or {}).get("cursor"):
            return {"result": {"tools": tools}}
        relay = await server.running()
        if self._is_over:
            return failure("The client has left.")
        return await relay.call(self, request, server.call_timeout)
