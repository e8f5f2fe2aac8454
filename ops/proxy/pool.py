"""Decides which server a client gets: by its home's config, that home's secrets, and whether it may be shared."""

import asyncio
import hashlib
import json
import logging
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil

from ...execution.storage.home import data_folder
from ...execution.storage.state_files import load_record, save_record
from ...planner.errors import PlannerError, Refusal
from ..reaper.processes import Process
from ..reaper.scan import homes_in_use
from .config_file import ConfigFile, ServerEntry
from .launch import Launch, resolve
from .relay import Message
from .server import CATALOGS, Catalog, SharedServer, Sharing
from .state import ShareSettings, clones, holds_token

if TYPE_CHECKING:
    from .session import ProxySession

_RECHECK_S = 3600


class RequestedServer(NamedTuple):
    """Who asked for which server."""

    home: Path
    process: Process | None
    name: str
    entry: ServerEntry
    hello: Message
    catalog_file: Path
    """Hermes waits at most 1.5 s for a server before the first turn, so one that starts is introduced from here."""

    def stored_catalog(self) -> Catalog | None:
        """The catalog on disk, unless the entry has since come to run something else."""
        with suppress(PlannerError):
            stored: Message = load_record(self.catalog_file, dict, "it is written anew") or {}
            if stored.get("runs") == self._runs:
                return Catalog(stored["greeting"], stored["tools"])
        return None

    def store(self, catalog: Catalog | None) -> None:
        try:
            if catalog is None:
                self.catalog_file.unlink(missing_ok=True)
            elif catalog != self.stored_catalog():
                save_record(self.catalog_file, {"runs": self._runs, **catalog._asdict()})
        except OSError as error:
            logging.getLogger(__name__).warning("cannot store a list of tools: %s", error)

    @property
    def _runs(self) -> str:
        return _digest(self.entry.runs["command"], self.entry.get("args"), self.entry.get("env"))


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
        home, process = await asyncio.to_thread(self._identify, address)
        entries = self._config(home).servers
        name = route if route in entries else next((name for name in entries if entries[name].route == route), None)
        if name is None:
            raise PlannerError(f"config.yaml has no server named {route}")
        if problem := entries[name].obstacle:
            raise PlannerError(problem)
        file = data_folder(self._home) / CATALOGS / f"{_digest(str(home), name, hello['protocolVersion'])}.json"
        return RequestedServer(home, process, name, entries[name], hello, file)

    async def join(self, client: "ProxySession", target: RequestedServer) -> SharedServer:
        launch, sharing, home = await self._launch(target), self._sharing(target), target.home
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
        if target.home == self._home:
            self.failures.pop(target.name, None)
            self.failures |= {target.name: failure} if failure else {}

    def running_servers(self) -> list[dict[str, object]]:
        return [
            {"name": server.name, "pid": server.relay.child.pid, "clients": len(server.clients)}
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

    def _identify(self, address: tuple[str, int] | None) -> tuple[Path, Process | None]:
        """The home and the process behind a connection. The kernel says so; a request's text cannot."""
        process, token = None, self._settings.token
        with suppress(psutil.Error, OSError):
            connections = psutil.net_connections("tcp4") if sys.platform == "linux" else ()
            process = next((Process.read(each.pid) for each in connections if each.pid and each.laddr == address), None)
        in_use = {Path(folder).resolve() for folder in homes_in_use(process)} if process else set()
        homes = {each for each in in_use if each == self._home or holds_token(each, token)}
        if len(homes := homes or {self._home, *clones(self._home, token)}) > 1:
            remedy = "run `mcp share --apply` in each cloned profile"
            raise Refusal(f"the shared proxy cannot tell which profile this is for; {remedy}")
        return homes.pop(), process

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
        if not target.entry.may_keep_state:
            return "stateless"
        with suppress(PlannerError):
            self._settings = ShareSettings.load(self._home) or self._settings
        return "private" if target.entry.route and target.name not in self._settings.named else "named"

    async def _launch(self, target: RequestedServer) -> Launch:
        """Asks Hermes how to start it: anew when the entry or its secrets change, and hourly for the malware check."""
        key, secrets = (target.home, target.name), target.home / ".env"
        inputs = (target.entry, secrets.exists() and secrets.stat().st_mtime_ns, time.monotonic() // _RECHECK_S)
        if key not in self._launches or self._launches[key][0] != inputs:
            self._launches[key] = (inputs, asyncio.create_task(asyncio.to_thread(self._resolve, target)))
        try:
            return await asyncio.shield(self._launches[key][1])
        except PlannerError:
            self._launches.pop(key, None)
            raise

    def _resolve(self, target: RequestedServer) -> Launch:
        home, process = target.home, target.process
        # The proxy's own environment may hold its home's secrets, so a clone's server starts from the clone's.
        environment = None if home == self._home else process.environment if process else {}
        launches, _ = resolve(home, {target.name: target.entry}, check_malware=True, environment=environment)
        if problem := launches[target.name].obstacle:
            raise PlannerError(problem)
        return launches[target.name]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
