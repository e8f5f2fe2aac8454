"""Whether Hermes can reach its shared servers. Cheap, and independent of the `proxy` extra."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...planner.errors import PlannerError
from .state import SHARED_URL, RunningProxy, Settings

_COMMENT = re.compile(r"(?:^|\s)#.*")
_REMEDY = "run `mcp share --apply` to start it, or `mcp unshare --apply` to do without"


def report(home: Path) -> dict[str, Any]:
    """`summary` is one line, and each of `problems` is one line with its remedy."""
    try:
        return _report(home)
    except (PlannerError, OSError) as error:
        return _result("state unknown", [f"cannot check the MCP proxy: {error}"], [], None, [])


def ask(settings: Settings, seconds: float = 2) -> list[dict[str, Any]] | None:
    """The servers that the proxy runs now, or None if it does not answer."""
    from http.client import HTTPConnection, HTTPException

    connection = HTTPConnection("127.0.0.1", settings.port, timeout=seconds)
    try:
        connection.request("GET", "/health", headers={"Authorization": settings.authorization})
        return list(json.load(connection.getresponse())["servers"])
    except (OSError, HTTPException, ValueError, KeyError, TypeError):
        return None
    finally:
        connection.close()


def _report(home: Path) -> dict[str, Any]:
    path = home / "config.yaml"
    text = _COMMENT.sub("", path.read_text(encoding="utf-8", errors="replace")) if path.exists() else ""
    urls = list(SHARED_URL.finditer(text))
    uses = Counter(unquote(url["name"]) for url in urls)
    shared, proxy = list(uses), RunningProxy.load(home)
    sharing = f"sharing {', '.join(shared)}" if shared else "no server is shared"
    if proxy is None and not shared:
        return _result(sharing, [], shared, None, [])
    if proxy is None:
        fault = f"config.yaml points {', '.join(shared)} at the MCP proxy, which is not running; {_REMEDY}"
        return _result(f"{sharing}, but the proxy is not running", [fault], shared, None, [])

    settings = Settings.load(home)
    servers = ask(settings) if settings else None
    problems = [
        f"several servers in config.yaml have the URL of {name}; run `mcp share --apply` to give each its own"
        for name, count in uses.items()
        if count > 1
    ]
    if settings is None or servers is None:
        problems.append(f"the MCP proxy (pid {proxy.pid}) does not answer; end it, then {_REMEDY}")
    elif shared and (settings.token not in text or any(int(url["port"]) != proxy.port for url in urls)):
        problems.append("config.yaml has the wrong port or token for the MCP proxy; run `mcp share --apply`")
    summary = f"{sharing}; proxy on port {proxy.port} (pid {proxy.pid}), {len(servers or [])} running"
    if proxy.started_by_share:
        summary += "; to survive a reboot it needs `mcp serve --print-unit`"
    return _result(summary, problems, shared, proxy, servers or [])


def _result(
    summary: str, problems: list[str], shared: list[str], proxy: RunningProxy | None, servers: list[dict[str, Any]]
) -> dict[str, Any]:
    pid = proxy.pid if proxy else None
    return {"summary": summary, "problems": problems, "shared": shared, "pid": pid, "servers": servers}
