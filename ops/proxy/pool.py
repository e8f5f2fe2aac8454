"""Decides which server a client gets: by its home's config, that home's secrets, and whether it may be shared."""

import asyncio
import hashlib
import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from ...execution.installed.installation import env_file
from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError, Refusal
from ..reaper.processes import Process
from ..reaper.scan import homes_in_use
from .config_file import ConfigFile, ServerEntry
from .relay import Message
from .server import SharedServer, Sharing
from .state import CATALOGS, ShareSettings, clones, holds_token


class ServerPool:
    def __init__(self, config: ConfigFile, settings: ShareSettings, idle: float | None) -> None:
        self._home, self._settings, self._idle = config.home, settings, idle
        self._configs = {config.home: config}
        self._servers: dict[object, SharedServer] = {}
        self._failures: dict[Path, dict[str, str]] = {config.home: {}}
        self._is_closing = False

    def identify(self, address: tuple[str, int] | None) -> tuple[Path, Process | None]:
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

    def server(self, route: str, hello: Message, home: Path, process: Process | None) -> SharedServer:
        """The server for a client that said `hello`. It is not started yet."""
        if self._is_closing:
            raise PlannerError("the shared proxy is stopping")
        name, entry = self._entry(home, route)
        # A server may offer other tools to a client with another protocol or other capabilities.
        kind = _digest(str(home), entry.runs, hello["protocolVersion"])
        secrets = env_file(home) if "${" in str(entry.runs) else b""
        sharing = self._sharing(name, entry)
        key = object() if sharing == "private" else (kind, _digest(hello["capabilities"]), secrets)
        if key not in self._servers:
            # The proxy's own environment may hold its home's secrets, so a clone's server starts from the clone's.
            environment = None if home == self._home else process.environment if process else {}
            catalog, failures = data_folder(self._home) / CATALOGS / f"{kind}.json", self._failures.setdefault(home, {})
            self._servers[key] = SharedServer(name, entry, home, environment, hello, sharing, catalog, failures)
        self._servers[key].entry = entry  # Its time limits may have been edited.
        return self._servers[key]

    async def try_out(self, route: str) -> None:
        """Starts one of this home's servers as for Hermes, which stores its tools, and stops it again."""
        entry = self._entry(self._home, route)[1]
        offered: Message = {"sampling": {"tools": {}}, "elicitation": {"form": {}, "url": {}}}
        off = [key for key in offered if isinstance(entry.get(key), dict) and not entry[key].get("enabled", True)]
        hello: Message = {"protocolVersion": "2025-11-25", "clientInfo": {"name": "hermes-planner", "version": "1"}}
        hello["capabilities"] = {key: value for key, value in offered.items() if key not in off}
        server = self.server(route, hello, self._home, None)
        relay = await server.running()
        if not server.clients:
            relay.close()
        if server.catalog and "tools" in server.catalog.greeting["capabilities"] and server.catalog.tools is None:
            raise PlannerError("the server did not list its tools")

    def health(self) -> Message:
        """The servers that run, and why each of this home's that did not start failed."""
        running = [
            {"name": server.name, "pid": server.relay.child.pid, "clients": len(server.clients)}
            for server in self._servers.values()
            if server.relay and server.is_running
        ]
        return {"servers": running, "failures": self._failures[self._home]}

    def tidy(self) -> None:
        for key, server in list(self._servers.items()):
            server.stop_if_due(self._idle)
            if server.is_unused:
                del self._servers[key]

    async def close(self) -> None:
        self._is_closing = True
        await asyncio.gather(*(server.retire() for server in self._servers.values()))

    def _entry(self, home: Path, route: str) -> tuple[str, ServerEntry]:
        """The name and the entry that a URL leads to. While config.yaml is half edited, the last sound one holds."""
        if home not in self._configs:
            config = ConfigFile(home)
            config.require_owner()
            self._configs[home] = config
        with suppress(PlannerError, OSError):
            self._configs[home] = ConfigFile(home)
        entries = self._configs[home].servers
        name = route if route in entries else next((name for name in entries if entries[name].route == route), None)
        if name is None or entries[name].obstacle:
            raise PlannerError(entries[name].obstacle if name else f"config.yaml has no server named {route}")
        return name, entries[name]

    def _sharing(self, name: str, entry: ServerEntry) -> Sharing:
        if not entry.may_keep_state:
            return "stateless"
        with suppress(PlannerError):
            self._settings = ShareSettings.load(self._home) or self._settings
        return "private" if entry.route and name not in self._settings.named else "named"


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
