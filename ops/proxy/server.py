"""One shared server: it is started on first use, stopped when idle, and started again when needed."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...execution.storage.state_files import load_record, save_record
from ...planner.errors import PlannerError
from .config_file import ServerEntry
from .launch import Launch, resolve
from .relay import Message, Relay

if TYPE_CHECKING:
    from .session import ProxySession

Sharing = Literal["stateless", "named", "private"]
"""A private server has one client: config.yaml points it at the proxy, but nothing says that it may be shared."""

_DEFAULT_IDLE_S = 600
_RECHECK_S = 3600
_MAX_PAGES = 50
_TOOLS_CHANGED = "notifications/tools/list_changed"
_log = logging.getLogger(__name__)


class Catalog(NamedTuple):
    """What a server last said of itself and its tools."""

    greeting: Message
    tools: list[Message] | None
    """None if the server has none, or would not list them."""


@dataclass(repr=False, eq=False)
class SharedServer:
    name: str
    entry: ServerEntry
    home: Path
    environment: dict[str, str] | None
    """That of the Hermes that it is started for. None stands for the proxy's own."""
    hello: Message
    sharing: Sharing
    catalog_file: Path
    """Hermes waits at most 1.5 s for a server before the first turn, so one that starts is introduced from here."""
    failures: dict[str, str]
    """Where it notes, under its name, why its latest start failed."""
    clients: set["ProxySession"] = field(default_factory=set)
    catalog: Catalog | None = None
    relay: Relay | None = None

    def __post_init__(self) -> None:
        self._launch: Launch | None = None
        self._checked_at = 0.0
        self._starting: asyncio.Task[Relay] | None = None
        self._relisting: asyncio.Task[None] | None = None
        self._is_retired = False
        with suppress(PlannerError):
            self.catalog = load_record(self.catalog_file, Catalog, "it is written anew")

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
        return None if self.sharing == "private" else self.entry.seconds("timeout")

    @property
    def _is_starting(self) -> bool:
        return self._starting is not None and not self._starting.done()

    async def greeting(self) -> Message:
        """Has it start, as it would for a new client without the proxy. Waits only if it is not known to work."""
        if self.catalog is None or self.name in self.failures:
            await self.running()
        self._begin_start()
        assert self.catalog
        return self.catalog.greeting

    async def running(self) -> Relay:
        if self.relay:
            await self.relay.wait_until_checked()
        # One client that hangs up must not end the start for the others.
        return await asyncio.shield(self._begin_start())

    def leave(self, client: "ProxySession") -> None:
        self.clients.discard(client)
        if self.relay:
            self.relay.drop(client)

    def stop_if_due(self, given_idle: float | None) -> None:
        if not self.relay or not self.is_running or self.relay.is_busy or self._is_starting:
            return
        idle, age = time.monotonic() - self.relay.last_used, time.monotonic() - self.relay.started
        # A connected client may count on what the server holds.
        default_idle = inf if self.clients and self.sharing != "stateless" else _DEFAULT_IDLE_S
        is_idle = idle > (self.entry.seconds("idle_timeout_seconds") or given_idle or default_idle)
        is_abandoned = self.sharing == "private" and not self.clients
        if is_idle or is_abandoned or age > (self.entry.seconds("max_lifetime_seconds") or inf):
            _log.info("stopping %r, idle for %.0f s", self.name, idle)
            self.relay.close()

    async def retire(self) -> None:
        self._is_retired = True
        await self._stop()

    async def _stop(self) -> None:
        if self.relay:
            self.relay.close()
            await asyncio.wait([self.relay.finished], timeout=10)

    def _begin_start(self) -> asyncio.Task[Relay]:
        if self._starting is None or not (self._is_starting or self.is_running):
            self._starting = asyncio.create_task(self._start())
            self._starting.add_done_callback(self._note_start)
        return self._starting

    def _note_start(self, start: asyncio.Task[Relay]) -> None:
        if start.cancelled() or not (error := start.exception()):
            self.failures.pop(self.name, None)
            return
        self._launch, self.failures[self.name] = None, explain(error)
        _log.warning("cannot start %r: %s", self.name, explain(error))
        if self.relay:
            self.relay.close()

    async def _start(self) -> Relay:
        await self._stop()  # The last run may still hold a lock file or a port.
        if self._launch is None or time.monotonic() - self._checked_at > _RECHECK_S:  # For the malware check.
            launches, _ = await asyncio.to_thread(resolve, self.home, {self.name: self.entry}, True, self.environment)
            self._launch, self._checked_at = launches[self.name], time.monotonic()
        if obstacle := self._launch.obstacle or (self._is_retired and "the shared proxy is stopping"):
            raise PlannerError(obstacle)
        _log.info("starting %r", self.name)
        is_restart, log = self.relay is not None, self.home / "logs" / "mcp-stderr.log"
        self.relay = relay = await Relay.start(self.name, self._launch, log, self._hear)
        if self._is_retired:
            raise PlannerError("the shared proxy is stopping")
        greeting = await self._greet(relay, log)
        await self._list(relay, greeting, is_news=False)
        for kind in ("prompts", "resources"):
            if is_restart and (greeting["capabilities"].get(kind) or {}).get("listChanged"):
                self._broadcast({"method": f"notifications/{kind}/list_changed"})
        return relay

    async def _greet(self, relay: Relay, log: Path) -> Message:
        limit = self.entry.seconds("connect_timeout")
        try:
            answer = await asyncio.wait_for(relay.ask("initialize", self.hello), limit)
        except TimeoutError:
            raise PlannerError(f"the server did not start within {limit:g} s; see {log}") from None
        if not relay.is_open:
            raise PlannerError(f"the server exited as it started; see {log}")
        if "error" in answer:
            raise PlannerError(f"the server refused to start: {answer['error'].get('message')}")
        relay.send({"method": "notifications/initialized"})
        return {"capabilities": {}, **answer["result"]}

    async def _list(self, relay: Relay, greeting: Message, is_news: bool) -> None:
        """Brings the catalog up to date, and only then tells the clients, since they may be answered from it."""
        before, tools = self.catalog, None
        if "tools" in greeting["capabilities"]:
            with suppress(TimeoutError, KeyError, TypeError):
                tools = await asyncio.wait_for(_all_tools(relay), self.entry.seconds("connect_timeout"))
        if before and not relay.is_open:
            return
        self.catalog = Catalog(greeting, tools)
        if self.catalog != before:
            with suppress(OSError):  # Without it, the next first client only waits longer.
                save_record(self.catalog_file, self.catalog)
        if is_news or (before and before.tools != tools):
            self._broadcast({"method": _TOOLS_CHANGED})

    def _hear(self, notification: Message) -> None:
        if notification["method"] == _TOOLS_CHANGED:
            self._relisting = asyncio.create_task(self._relist(self._relisting))
        else:
            self._broadcast(notification)

    async def _relist(self, earlier: asyncio.Task[None] | None) -> None:
        await asyncio.wait([task for task in (earlier, self._starting) if task])
        if self.relay and self.catalog:
            await self._list(self.relay, self.catalog.greeting, is_news=True)

    def _broadcast(self, message: Message) -> None:
        for client in self.clients:
            client.deliver(message)


def explain(error: BaseException) -> str:
    """An error's words, for a client and the log. Those of an unexpected one might quote a secret."""
    return str(error) if isinstance(error, PlannerError | OSError) else f"unexpected {type(error).__name__}"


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
