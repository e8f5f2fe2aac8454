"""One client's connection to one shared server."""

import asyncio
import logging
import secrets
import time
from typing import Any

from ...planner.errors import PlannerError
from .pool import RequestedServer, ServerPool
from .relay import Message, failure
from .server import PROBE, Catalog, SharedServer

_MAX_WAITING_NOTIFICATIONS = 1000
# For a client whose process cannot be watched. A living Hermes pings, and reconnects if its session is gone.
_FORGET_SILENT_S = 3600
# Progress travels on another connection than the answer, and a client drops what comes after that.
_HEAD_START_S = 0.05
_log = logging.getLogger(__name__)


class ProxySession:
    def __init__(self, pool: ServerPool, name: str, address: tuple[str, int] | None) -> None:
        self.id = secrets.token_hex(16)
        self.name = name
        self.events: asyncio.Queue[Message | None] = asyncio.Queue()
        """None ends it."""
        self.listeners = 0
        self._pool, self._address = pool, address
        self._last_heard, self._last_event = time.monotonic(), 0.0
        self._target: RequestedServer | None = None
        self._server: SharedServer | None = None
        self._catalog: Catalog | None = None
        self._tools_given: list[Message] | None = None
        self._warming: asyncio.Task[Any] | None = None
        self._is_over = False

    @property
    def is_deserted(self) -> bool:
        """Whether its client is gone. A Hermes that is killed never says goodbye, and nor does `hermes -z`."""
        process = self._target.process if self._target else None
        is_silent = not self.listeners and time.monotonic() - self._last_heard > _FORGET_SILENT_S
        return self._is_over or is_silent or bool(process and not process.is_alive())

    def close(self) -> None:
        self._is_over = True
        self.events.put_nowait(None)
        if self._server:
            self._server.leave(self)

    def deliver(self, message: Message) -> None:
        """Takes anything but an answer. It never waits, so a stalled client holds up no other."""
        if "id" in message or self.events.qsize() < _MAX_WAITING_NOTIFICATIONS:
            self._last_event = time.monotonic()
            self.events.put_nowait(message)

    def update(self, catalog: Catalog) -> None:
        """Hears what the server offers now."""
        self._catalog = catalog
        if self._target:
            self._target.store(catalog)
        if self._tools_given not in (None, catalog.tools):
            self._tools_given = None
            self.deliver({"method": "notifications/tools/list_changed"})

    def notify(self, message: Message) -> None:
        """Takes a client's notification, or its answer to the server's request."""
        relay = self._server.relay if self._server else None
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
            answer = failure(self._explain(error))
        finally:
            self._is_over |= self._catalog is None  # It was never greeted.
        if time.monotonic() - self._last_event < _HEAD_START_S:
            await asyncio.sleep(_HEAD_START_S)
        return answer | {"id": request["id"]}

    async def _answer(self, request: Message) -> Message:
        method, params = request["method"], request.get("params") or {}
        if method == "ping":
            # Hermes pings every few minutes. Passed on, that would keep every server running for good.
            return {"result": {}}
        if method == "initialize":
            return {"result": await self._initialize(params)}
        if method == "tools/list" and self._catalog and not params.get("cursor"):
            self._tools_given = self._catalog.tools
            if self._tools_given is not None and not (self._server and self._server.is_free):
                return {"result": {"tools": self._tools_given}}
        server = await self._join()
        return await (await server.running()).call(self, request, server.call_timeout)

    async def _initialize(self, hello: Message) -> Message:
        shape = {"protocolVersion": str, "capabilities": dict, "clientInfo": dict}
        if self._target or not all(isinstance(hello.get(key), kind) for key, kind in shape.items()):
            raise PlannerError("a session must begin with one valid initialize request")
        self._target = await self._pool.find(self.name, self._address, hello)
        self._catalog = None if hello["clientInfo"].get("name") == PROBE else self._target.stored_catalog()
        self._warming = asyncio.create_task(self._warm(self._target))
        if self._catalog is None and (reason := await asyncio.shield(self._warming)):
            raise PlannerError(reason)
        assert self._catalog
        return self._catalog.greeting

    async def _warm(self, target: RequestedServer) -> str | None:
        """Has the server running, as it would be without the proxy. Returns why not."""
        try:
            server = await self._join()
            await server.running()
        except Exception as error:
            reason = self._explain(error)
            if not self._is_over and not self._pool.is_closing:
                target.store(None)
                self._pool.note(target, reason)
            return reason
        assert server.catalog
        self.update(server.catalog)
        self._pool.note(target, None)
        return None

    async def _join(self) -> SharedServer:
        if self._target is None:
            raise PlannerError("a session must begin with one valid initialize request")
        if self._server is None:
            self._server = await self._pool.join(self, self._target)
        if self._is_over:
            self._server.leave(self)
            raise PlannerError("the client has left")
        return self._server

    def _explain(self, error: Exception) -> str:
        reason = str(error) if isinstance(error, PlannerError | OSError) else f"unexpected {type(error).__name__}"
        _log.warning("cannot serve %r: %s", self.name, reason)
        return reason
