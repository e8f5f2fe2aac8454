"""One shared server: it is started on first use, stopped when idle, and started again when needed."""

import asyncio
import logging
import time
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...planner.errors import PlannerError
from .config_file import ServerEntry
from .launch import Launch
from .relay import Message, Relay

if TYPE_CHECKING:
    from .session import ProxySession

CATALOGS = "proxy-tools"
"""The folder of the stored catalogs."""
PROBE = "hermes-planner-probe"
"""The client that `share` tries each server with. A server that runs only for it stops at once."""

Sharing = Literal["stateless", "named", "private"]
"""A private server has one client: config.yaml points it at the proxy, but nothing says that it may be shared."""

_DEFAULT_IDLE_S = 600
_MAX_PAGES = 50
_log = logging.getLogger(__name__)


class Catalog(NamedTuple):
    """What a server last said of itself and its tools."""

    greeting: Message
    tools: list[Message] | None
    """None if the server has none, or would not list them."""


class SharedServer:
    def __init__(self, name: str, launch: Launch, hello: Message, sharing: Sharing, log: Path) -> None:
        self.name = name
        self.entry: ServerEntry = ServerEntry()
        self.clients: set[ProxySession] = set()
        self.catalog: Catalog | None = None
        self.relay: Relay | None = None
        self._launch, self._hello, self._sharing, self._log = launch, hello, sharing, log
        self._starting: asyncio.Task[Relay] | None = None
        self._relisting: asyncio.Task[None] | None = None
        self._is_retired = False

    @property
    def is_running(self) -> bool:
        return self.relay is not None and self.relay.is_open

    @property
    def is_free(self) -> bool:
        return self.relay is not None and self.is_running and not self._is_starting and not self.relay.has_calls

    @property
    def is_unused(self) -> bool:
        return not self.clients and not self._is_starting and (self.relay is None or self.relay.finished.done())

    @property
    def call_timeout(self) -> float | None:
        return None if self._sharing == "private" else self.entry.seconds("timeout")

    @property
    def _is_starting(self) -> bool:
        return self._starting is not None and not self._starting.done()

    async def running(self) -> Relay:
        if self.relay:
            await self.relay.wait_until_checked()
        if self._starting is None or not (self._is_starting or self.is_running):
            self._starting = asyncio.create_task(self._start())
        # One client that hangs up must not end the start for the others.
        return await asyncio.shield(self._starting)

    def leave(self, client: "ProxySession") -> None:
        self.clients.discard(client)
        is_for_one = self._sharing == "private" or self._hello["clientInfo"].get("name") == PROBE
        if self.relay:
            self.relay.drop(client)
            if not self.clients and is_for_one:
                self.relay.close()

    def stop_if_due(self, given_idle: float | None) -> None:
        if not self.relay or not self.is_running or self.relay.is_busy or self._is_starting:
            return
        idle, age = time.monotonic() - self.relay.last_used, time.monotonic() - self.relay.started
        max_age = self.entry.seconds("max_lifetime_seconds") or inf
        # A connected client may count on what the server holds.
        default_idle = inf if self.clients and self._sharing != "stateless" else _DEFAULT_IDLE_S
        if age > max_age or idle > (self.entry.seconds("idle_timeout_seconds") or given_idle or default_idle):
            _log.info("stopping %r, idle for %.0f s", self.name, idle)
            self.relay.close()

    async def retire(self) -> None:
        self._is_retired = True
        if self.relay:
            self.relay.close()
        await self._wait_until_stopped()

    async def _wait_until_stopped(self) -> None:
        if self.relay:
            await asyncio.wait([self.relay.finished], timeout=10)

    async def _start(self) -> Relay:
        await self._wait_until_stopped()  # The last run may still hold a lock file or a port.
        if self._is_retired:
            raise PlannerError("the shared proxy is stopping")
        _log.info("starting %r", self.name)
        self.relay = relay = await Relay.start(self.name, self._launch, self._log, self._broadcast)
        try:
            if self._is_retired:
                raise PlannerError("the shared proxy is stopping")
            greeting, is_restart = await self._greet(relay), self.catalog is not None
            await self._list(relay, greeting)
        except BaseException:
            relay.close()
            raise
        for kind in ("prompts", "resources"):
            if is_restart and (greeting["capabilities"].get(kind) or {}).get("listChanged"):
                self._broadcast({"method": f"notifications/{kind}/list_changed"})
        return relay

    async def _greet(self, relay: Relay) -> Message:
        limit = self.entry.seconds("connect_timeout")
        try:
            answer = await asyncio.wait_for(relay.ask("initialize", self._hello), limit)
        except TimeoutError:
            raise PlannerError(f"the server did not start within {limit:g} s; see {self._log}") from None
        if not relay.is_open:
            raise PlannerError(f"the server exited as it started; see {self._log}")
        if "error" in answer:
            raise PlannerError(f"the server refused to start: {answer['error'].get('message')}")
        relay.send({"method": "notifications/initialized"})
        return {"capabilities": {}, **answer["result"]}

    async def _list(self, relay: Relay, greeting: Message) -> None:
        tools = None
        if "tools" in greeting["capabilities"]:
            with suppress(TimeoutError, KeyError, TypeError):
                tools = await asyncio.wait_for(_all_tools(relay), self.entry.seconds("connect_timeout"))
        if relay.is_open or self.catalog is None:
            self.catalog = Catalog(greeting, tools)
            for client in self.clients:
                client.update(self.catalog)

    def _broadcast(self, message: Message) -> None:
        if message["method"] == "notifications/tools/list_changed":
            self._relisting = asyncio.create_task(self._relist(message, self._relisting))
            return
        for client in self.clients:
            client.deliver(message)

    async def _relist(self, news: Message, earlier: asyncio.Task[None] | None) -> None:
        """Lists the tools anew and then tells the clients, since they may be answered from the stored list."""
        if before := [task for task in (earlier, self._starting) if task]:
            await asyncio.wait(before)
        if self.relay and self.catalog and self.is_running:
            await self._list(self.relay, self.catalog.greeting)
        for client in self.clients:
            client.deliver(news)


async def _all_tools(relay: Relay) -> list[Message] | None:
    tools: list[Message] = []
    params: Message = {}
    for _ in range(_MAX_PAGES):
        page = (await relay.ask("tools/list", params))["result"]
        tools += page["tools"]
        if not page.get("nextCursor"):
            return tools
        params = {"cursor": page["nextCursor"]}
    return None
