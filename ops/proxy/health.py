"""Whether Hermes can reach its shared servers. Cheap where nothing is shared, and independent of the `proxy` extra."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from ...planner.errors import PlannerError
from .state import ROUTE, RunningProxy, ShareSettings

if TYPE_CHECKING:
    from .config_file import ConfigFile

_REMEDY = "run `mcp share --apply` to start it, or `mcp unshare --apply` to do without"


class ProxyStatus(NamedTuple):
    servers: list[dict[str, Any]]
    """Those that run now."""
    failures: dict[str, str]


def report(home: Path) -> dict[str, Any]:
    """`summary` is one line, and each of `problems` is one line with its remedy."""
    try:
        return _report(home)
    except (PlannerError, OSError) as error:
        return _result("state unknown", [f"cannot check the MCP proxy: {error}"], [], None, [])


def ask(settings: ShareSettings, seconds: float = 2) -> ProxyStatus | None:
    """None if the proxy does not answer."""
    from http.client import HTTPConnection, HTTPException

    connection = HTTPConnection("127.0.0.1", settings.port, timeout=seconds)
    try:
        connection.request("GET", "/health", headers={"Authorization": settings.authorization})
        answer = json.load(connection.getresponse())
        return ProxyStatus(list(answer["servers"]), dict(answer.get("failures", {})))
    except (OSError, HTTPException, ValueError, KeyError, TypeError):
        return None
    finally:
        connection.close()


def _report(home: Path) -> dict[str, Any]:
    path, proxy = home / "config.yaml", RunningProxy.load(home)
    config, settings = None, ShareSettings.load(home) if proxy else None
    if path.exists() and ROUTE.encode() in path.read_bytes():
        from .config_file import ConfigFile

        config = ConfigFile(home)
    shared = config.shared if config else []
    summary = f"sharing {', '.join(shared)}" if shared else "no server is shared"
    if config and shared and (original := _original(config)):
        fault = f"config.yaml was cloned from {original}, and depends on that home's MCP proxy; run `mcp share --apply`"
        return _result(f"{summary} through another home's proxy", [fault], shared, None, [])
    problems = _config_problems(config) if config and shared else []
    if proxy is None:
        if shared:
            summary += ", but the proxy is not running"
            problems.insert(
                0, f"config.yaml points {', '.join(shared)} at the MCP proxy, which is not running; {_REMEDY}"
            )
        return _result(summary, problems, shared, None, [])

    condition = ask(settings) if settings else None
    if condition is None:
        problems.append(f"the MCP proxy (pid {proxy.pid}) does not answer; end it, then {_REMEDY}")
    elif proxy.is_outdated:
        remedy = "run `mcp share --apply`" if proxy.started_by_share else "restart its service"
        problems.append(f"the MCP proxy (pid {proxy.pid}) runs an earlier release, which fails with mcp 2; {remedy}")
    servers, failures = condition or ([], {})
    problems += [
        f"the shared server {name} did not start for its last client: {why}; mend that, or run `mcp unshare --apply`"
        for name, why in failures.items()
        if name in shared
    ]
    summary += f"; proxy on port {proxy.port} (pid {proxy.pid}), {len(servers)} running"
    return _result(summary, problems, shared, proxy, servers)


def _original(config: "ConfigFile") -> Path | None:
    from .homes import original_of

    return original_of(config.home, config.address.token) if config.address else None


def _config_problems(config: "ConfigFile") -> list[str]:
    from . import starter
    from .config_file import address_of, shared_url
    from .launch import obstacle
    from .stateless import is_stateless

    settings, proxy = ShareSettings.load(config.home), RunningProxy.load(config.home)
    entries = {name: config.servers[name] for name in config.shared}
    routes = Counter(unquote(url["name"]) for url in map(shared_url, entries.values()) if url)
    problems = [
        f"several servers in config.yaml have the URL of {name}; run `mcp share --apply` to give each its own"
        for name, count in routes.items()
        if count > 1
    ]
    if settings and any(
        address_of(entry) != ShareSettings(settings.port, settings.token) for entry in entries.values()
    ):
        problems.append("config.yaml has the wrong port or token for the MCP proxy; run `mcp share --apply`")
    named = settings.named if settings else []
    if unsure := [
        name for name, entry in entries.items() if not (name in named or obstacle(entry) or is_stateless(entry))
    ]:
        problems.append(
            f"each client gets its own copy of {', '.join(unsure)}, which may keep state; "
            "run `mcp share NAME… --apply` with those that may be shared, and the others are restored"
        )
    if not starter.is_active(config) and (proxy is None or proxy.started_by_share):
        problems.append(
            f"nothing starts the MCP proxy after a reboot, as the plugin {starter.NAME} is missing or disabled; "
            "run `mcp share --apply`, and keep it out of `plugins.disabled`"
        )
    return problems


def _result(
    summary: str, problems: list[str], shared: list[str], proxy: RunningProxy | None, servers: list[dict[str, Any]]
) -> dict[str, Any]:
    pid = proxy.pid if proxy else None
    return {"summary": summary, "problems": problems, "shared": shared, "pid": pid, "servers": servers}
