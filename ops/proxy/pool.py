"""The shared servers: each is started on first use, stopped when idle, and started again when needed."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from math import inf
from pathlib import Path
from urllib.parse import unquote

from ...planner.errors import PlannerError
from .config_file import ConfigFile, Entry, shared_url
from .launch import Launch, connect_timeout, lifecycle_seconds, obstacle, resolve
from .process import Message, ServerProcess
from .relay import Client, Relay

PROBE = "hermes-planner-probe"
"""The client that `share` tries each server with. A server that runs only for it stops at once."""

_RECHECK_S = 3600
_log = logging.getLogger(__name__)


class SharedServer:
    def __init__(self, name: str, launch: Launch, hello: Message, log: Path) -> None:
        self.name = name
        self.entry: Entry = {}
        self.clients: set[Client] = set()
        self.greeting: Message = {}
        self.relay: Relay | None = None
        self._launch, self._hello, self._log = launch, hello, log
        self._starting = asyncio.Lock()
        self._is_retired = False

    @property
    def is_running(self) -> bool:
        return self.relay is not None and self.relay.process.is_open

    @property
    def is_unused(self) -> bool:
        return not self.clients and (self.relay is None or self.relay.finished.done())

    async def running(self) -> Relay:
        async with self._starting:
            if self.relay and self.is_running:
                return self.relay
            await self.wait_until_stopped()  # The last run may still hold a lock file or a port.
            if self._is_retired:
                raise PlannerError("the shared proxy is stopping")
            _log.info("starting %r", self.name)
            self.relay = Relay(await ServerProcess.start(self.name, self._launch, self._log), self._broadcast)
            try:
                if self._is_retired:
                    raise PlannerError("the shared proxy is stopping")
                self.greeting = await self._greet(self.relay)
            except BaseException:
                self.relay.process.close()
                raise
            return self.relay

    def leave(self, client: Client) -> None:
        self.clients.discard(client)
        if self.relay:
            self.relay.drop(client)
            if not self.clients and self._hello["clientInfo"]["name"] == PROBE:
                self.relay.process.close()

    def stop_if_due(self, default_idle: float) -> None:
        if not self.relay or not self.is_running or self.relay.is_busy or self._starting.locked():
            return
        idle, age = time.monotonic() - self.relay.last_used, time.monotonic() - self.relay.process.started
        max_age = lifecycle_seconds(self.entry, "max_lifetime_seconds") or inf
        max_idle = lifecycle_seconds(self.entry, "idle_timeout_seconds") or default_idle
        if age > max_age or idle > max_idle:
            _log.info("stopping %r, idle for %.0f s", self.name, idle)
            self.relay.process.close()

    async def retire(self) -> None:
        self._is_retired = True
        if self.relay:
            self.relay.process.close()
        await self.wait_until_stopped()

    async def wait_until_stopped(self) -> None:
        if self.relay:
            await asyncio.wait([self.relay.finished], timeout=10)

    async def _greet(self, relay: Relay) -> Message:
        limit = connect_timeout(self.entry)
        try:
            answer = await asyncio.wait_for(relay.initialize(self._hello), limit)
        except TimeoutError:
            raise PlannerError(f"the server did not start within {limit:g} s; see {self._log}") from None
        if answer is None:
            raise PlannerError(f"the server exited as it started; see {self._log}")
        if "error" in answer:
            raise PlannerError(f"the server refused to start: {answer['error']['message']}")
        return dict(answer["result"])

    def _broadcast(self, message: Message) -> None:
        for client in self.clients:
            client.deliver(message)


class Pool:
    def __init__(self, config: ConfigFile, idle: float) -> None:
        self._config, self._idle = config, idle
        self._launches: dict[str, tuple[object, asyncio.Task[Launch]]] = {}
        self._servers: dict[tuple[Launch, str], SharedServer] = {}

    async def join(self, client: Client, name: str, hello: Message) -> SharedServer:
        entry = self._entry(name)
        launch = await self._launch(name, entry)
        # A server may offer other tools to a client with other capabilities.
        dialect = json.dumps([hello["protocolVersion"], hello["capabilities"]], sort_keys=True)
        log = self._config.home / "logs" / "mcp-stderr.log"
        server = self._servers.setdefault((launch, dialect), SharedServer(name, launch, hello, log))
        server.entry = entry
        server.clients.add(client)
        return server

    def running_servers(self) -> list[dict[str, object]]:
        return [
            {"name": server.name, "pid": server.relay.process.pid, "clients": len(server.clients)}
            for server in self._servers.values()
            if server.relay and server.is_running
        ]

    def tidy(self) -> None:
        for key, server in list(self._servers.items()):
            server.stop_if_due(self._idle)
            if server.is_unused:
                del self._servers[key]

    async def close(self) -> None:
        await asyncio.gather(*(server.retire() for server in self._servers.values()))

    def _entry(self, name: str) -> Entry:
        # While someone is halfway through an edit, the last sound file holds.
        with suppress(PlannerError, OSError):
            if self._config.path.read_bytes() != self._config.text.encode():
                self._config = ConfigFile(self._config.home)
        entries = self._config.servers
        renamed = (entry for entry in entries.values() if _route(entry) == name)
        entry = entries.get(name) or next(renamed, None)
        if entry is None:
            raise PlannerError(f"config.yaml has no server named {name}")
        if problem := obstacle(entry):
            raise PlannerError(problem)
        return entry

    async def _launch(self, name: str, entry: Entry) -> Launch:
        """Hermes is asked again when the entry or its secrets have changed, and every hour for its malware check."""
        secrets = self._config.home / ".env"
        inputs = (entry, secrets.exists() and secrets.stat().st_mtime_ns, time.monotonic() // _RECHECK_S)
        if name not in self._launches or self._launches[name][0] != inputs:
            self._launches[name] = (inputs, asyncio.create_task(asyncio.to_thread(self._resolve, name, entry)))
        try:
            return await asyncio.shield(self._launches[name][1])
        except PlannerError:
            self._launches.pop(name, None)
            raise

    def _resolve(self, name: str, entry: Entry) -> Launch:
        launch = resolve(self._config.home, {name: entry}, check_malware=True)[0][name]
        if launch.obstacle:
            raise PlannerError(launch.obstacle)
        return launch


def _route(entry: Entry) -> str | None:
    url = shared_url(entry)
    return unquote(url["name"]) if url else None
