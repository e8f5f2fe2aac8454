"""Whether Hermes can reach its shared servers. It works without the `proxy` extra."""

import json
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ...execution.health import Health
from . import starter
from .config_file import ConfigFile
from .state import ROUTE, ShareSettings, holds_token, original_of, running_proxy

_SHARE = "run `mcp share --apply`"
_REMEDY = f"{_SHARE} to start it, or `mcp unshare --apply` to do without"


def ask(settings: ShareSettings, path: str = "/health", seconds: float = 2) -> dict[str, Any] | None:
    """The proxy's answer, by default its running `servers` and its `failures`. None if it does not answer."""
    from http.client import HTTPConnection, HTTPException  # Slow to load.

    connection = HTTPConnection("127.0.0.1", settings.port, timeout=seconds)
    with closing(connection), suppress(OSError, HTTPException, ValueError, TypeError):
        connection.request("GET", path, headers={"Authorization": settings.authorization})
        response = connection.getresponse()
        return dict(json.load(response)) if response.status == 200 else None
    return None


def report(home: Path) -> Health:
    config, proxy = ConfigFile(home) if holds_token(home, ROUTE) else None, running_proxy(home)
    shared = config.shared if config else []
    names, facts = ", ".join(shared), {"shared": shared, "pid": proxy and proxy.pid}
    summary = f"sharing {names}" if shared else "no server is shared"
    if config and config.address and (original := original_of(home, config.address.token)):
        fault = f"config.yaml was cloned from {original}, and depends on that home's MCP proxy; {_SHARE}"
        return Health(f"{summary} through another home's proxy", [fault], facts)
    settings = ShareSettings.load(home) if shared or proxy else None
    problems = _config_problems(config, settings) if config and shared else []
    if config and shared and not starter.is_active(config) and (proxy is None or proxy.started_by_share):
        cause = f"nothing starts the MCP proxy after a reboot, as the plugin {starter.NAME} is missing or disabled"
        problems.append(f"{cause}; {_SHARE}, and keep it out of `plugins.disabled`")
    if proxy is None and shared:
        summary += ", but the proxy is not running"
        problems.insert(0, f"config.yaml points {names} at the MCP proxy, which is not running; {_REMEDY}")
    elif proxy and proxy.is_outdated:
        remedy = _SHARE if proxy.started_by_share else "restart its service"
        problems.append(f"the MCP proxy (pid {proxy.pid}) is older than this installation; {remedy}")
    elif proxy and settings and (answer := ask(settings)):
        summary += f"; proxy on port {proxy.port} (pid {proxy.pid}), {len(answer['servers'])} running"
        remedy = "mend that, or run `mcp unshare --apply`"
        for name, why in (failure for failure in answer["failures"].items() if failure[0] in shared):
            problems.append(f"the shared server {name} did not start for its last client: {why}; {remedy}")
    elif proxy:
        problems.append(f"the MCP proxy (pid {proxy.pid}) does not answer; end it, then {_REMEDY}")
    return Health(summary, problems, facts)


def _config_problems(config: ConfigFile, settings: ShareSettings | None) -> list[str]:
    entries = {name: config.servers[name] for name in config.shared}
    repeated = [route for route, count in Counter(entry.route for entry in entries.values()).items() if count > 1]
    problems = [f"several servers in config.yaml have the URL of {name}; {_SHARE}" for name in repeated]
    if settings and any(entry.address != ShareSettings(settings.port, settings.token) for entry in entries.values()):
        problems.append(f"config.yaml has the wrong port or token for the MCP proxy; {_SHARE}")
    named = settings.named if settings else []
    if unsure := [name for name, entry in entries.items() if entry.may_keep_state and name not in named]:
        remedy = "run `mcp share NAME… --apply` with those that may be shared, and the others are restored"
        problems.append(f"each client gets its own copy of {', '.join(unsure)}, which may keep state; {remedy}")
    return problems
