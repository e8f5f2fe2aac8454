"""Tries servers through the proxy as Hermes would: connect, then list the tools. That also stores the list."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from .config_file import ServerEntry
from .launch import connect_timeout
from .process import Message, encode
from .server import PROBE
from .state import ShareSettings

# Starting every server at once could exhaust the very machine that is short of memory.
_AT_ONCE = 3
# What both SDKs send in a handshake.
_PROTOCOL = "2025-11-25"


def failures(settings: ShareSettings, entries: dict[str, ServerEntry]) -> dict[str, str]:
    """Why each server that does not work through the proxy failed."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        reasons = list(threads.map(lambda name: _failure(settings, name, entries[name]), entries))
    return {name: reason for name, reason in zip(entries, reasons, strict=True) if reason}


def _failure(settings: ShareSettings, name: str, entry: ServerEntry) -> str | None:
    path = urlsplit(settings.url(name)).path
    headers = {"Authorization": settings.authorization, "Content-Type": "application/json"}
    with closing(HTTPConnection("127.0.0.1", settings.port, timeout=connect_timeout(entry) + 30)) as connection:

        def ask(method: str, params: Message) -> Message:
            connection.request("POST", path, encode({"id": method, "method": method, "params": params}), headers)
            response = connection.getresponse()
            headers["Mcp-Session-Id"] = response.getheader("Mcp-Session-Id", "")
            answer = json.load(response)
            if "error" in answer:
                raise PlannerError(answer["error"].get("message"))
            return dict(answer["result"])

        try:
            if "tools" in ask("initialize", _hello(entry))["capabilities"]:
                ask("tools/list", {})
        except (PlannerError, OSError, HTTPException, ValueError) as error:
            return str(error) or "it did not answer"
        finally:
            with suppress(OSError, HTTPException):
                connection.request("DELETE", path, headers=headers)
                connection.getresponse().read()
    return None


def _hello(entry: ServerEntry) -> Message:
    """With Hermes's capabilities, since a server's tools may depend on them."""
    offered: Message = {"sampling": {"tools": {}}, "elicitation": {"form": {}, "url": {}}}
    off = [name for name in offered if isinstance(entry.get(name), dict) and not entry[name].get("enabled", True)]
    capabilities = {name: value for name, value in offered.items() if name not in off}
    return {"protocolVersion": _PROTOCOL, "capabilities": capabilities, "clientInfo": {"name": PROBE, "version": "1"}}
