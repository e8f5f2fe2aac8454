"""Decides which server a client gets: by its home's config, that home's secrets, and whether it may be shared."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ...planner.errors import PlannerError
from .callers import Caller, identify
from .catalog import StoredCatalog, catalog_folder
from .config_file import ConfigFile, ServerEntry, is_shared, shared_url
from .launch import Launch, obstacle, resolve
from .process import Message
from .server import ServerClient, SharedServer, Sharing
from .state import ShareSettings
from .stateless import is_stateless

_RECHECK_S = 3600


@dataclass(frozen=True)
class RequestedServer:
    """What one client asked for."""

    caller: Caller
    name: str
    entry: ServerEntry
    hello: Message
    stored: StoredCatalog


class ServerPool:
    def __init__(self, config: ConfigFile, settings: ShareSettings, idle: float | None) -> None:
        self.failures: dict[str, str] = {}
        """Why each server that did not start for its latest client failed."""
        self.is_closing = False
        self._home, self._settings, self._idle = config.home, settings, idle
        self._configs = {config.home: config}
        self._launches: dict[tuple[Path, str], tuple[object, asyncio.Task[Launch]]] = {}
        self._servers: dict[object, SharedServer] = {}

    async def find(self, route: str, address: tuple[str, int] | None, hello: Message) -> RequestedServer:
        caller = await asyncio.to_thread(identify, self._home, self._settings.token, address)
        entries = self._config(caller.home).servers
        renamed = (name for name, entry in entries.items() if _route(entry) == route)
        name = route if route in entries else next(renamed, None)
        if name is None:
            raise PlannerError(f"config.yaml has no server named {route}")
        if problem := obstacle(entries[name]):
            raise PlannerError(problem)
        stored = StoredCatalog(catalog_folder(self._home), caller.home, name, entries[name], hello["protocolVersion"])
        return RequestedServer(caller, name, entries[name], hello, stored)

    async def join(self, client: ServerClient, target: RequestedServer) -> SharedServer:
        launch, sharing, home = await self._launch(target), self._sharing(target), target.caller.home
        if self.is_closing:
            raise PlannerError("the shared proxy is stopping")
        # A server may offer other tools to a client with other capabilities.
        dialect = json.dumps([target.hello["protocolVersion"], target.hello["capabilities"]], sort_keys=True)
        key = client if sharing == "private" else (home, launch, dialect)
        log = home / "logs" / "mcp-stderr.log"
        server = self._servers.setdefault(key, SharedServer(target.name, launch, target.hello, sharing, log))
        server.entry = target.entry
        server.clients.add(client)
        return server

    def note(self, target: RequestedServer, failure: str | None) -> None:
        if target.caller.home == self._home:
            self.failures.pop(target.name, None)
            self.failures |= {target.name: failure} if failure else {}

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
        self.is_closing = True
        await asyncio.gather(*(server.retire() for server in self._servers.values()))

    def _config(self, home: Path) -> ConfigFile:
        if home not in self._configs:
            config = ConfigFile(home)
            config.require_owner()
            self._configs[home] = config
        # While someone is halfway through an edit, the last sound file holds.
        with suppress(PlannerError, OSError):
            if (home / "config.yaml").read_bytes() != self._configs[home].text.encode():
                self._configs[home] = ConfigFile(home)
        return self._configs[home]

    def _sharing(self, target: RequestedServer) -> Sharing:
        if is_stateless(target.entry):
            return "stateless"
        with suppress(PlannerError):
            self._settings = ShareSettings.load(self._home) or self._settings
        return "private" if is_shared(target.entry) and target.name not in self._settings.named else "named"

    async def _launch(self, target: RequestedServer) -> Launch:
        """Hermes is asked again when the entry or its secrets have changed, and every hour for its malware check."""
        key, secrets = (target.caller.home, target.name), target.caller.home / ".env"
        inputs = (target.entry, secrets.exists() and secrets.stat().st_mtime_ns, time.monotonic() // _RECHECK_S)
        if key not in self._launches or self._launches[key][0] != inputs:
            self._launches[key] = (inputs, asyncio.create_task(asyncio.to_thread(self._resolve, target)))
        try:
            return await asyncio.shield(self._launches[key][1])
        except PlannerError:
            self._launches.pop(key, None)
            raise

    def _resolve(self, target: RequestedServer) -> Launch:
        home, process = target.caller.home, target.caller.process
        # The proxy's own environment may hold its home's secrets, so a clone's server starts from the clone's.
        environment = None if home == self._home else process.environment if process else {}
        launches, _ = resolve(home, {target.name: target.entry}, check_malware=True, environment=environment)
        if problem := launches[target.name].obstacle:
            raise PlannerError(problem)
        return launches[target.name]


def _route(entry: ServerEntry) -> str | None:
    url = shared_url(entry)
    return unquote(url["name"]) if url else None
