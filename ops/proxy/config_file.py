"""Hermes's config.yaml and its `mcp_servers` entries.

A shared entry keeps everything it had. It gains `url` and `headers`, and its `command` becomes `shared_command`.
So the file alone says how to start the server and how to undo the sharing, whoever has rewritten it since.
"""

import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...execution.installed.yaml_text import parse
from ...execution.storage.home import data_folder, make_private
from ...execution.storage.text_files import EditedFile, replace_file
from ...planner.errors import PlannerError, Refusal
from .state import ROUTE, ShareSettings
from .stateless import is_stateless

SHARED_COMMAND = "shared_command"
SHARED_URL = re.compile(rf"http://127\.0\.0\.1:(?P<port>\d+){ROUTE}(?P<name>[\w.~%-]+)")


class ServerEntry(dict[str, Any]):
    """One entry of `mcp_servers`, as it is written."""

    @property
    def route(self) -> str | None:
        """The name in its URL, if that leads to a proxy of ours."""
        url = SHARED_URL.fullmatch(str(self.get("url")))
        return unquote(url["name"]) if url else None

    @property
    def address(self) -> ShareSettings | None:
        """The port and token that a shared entry holds."""
        url, headers = SHARED_URL.fullmatch(str(self.get("url"))), self.get("headers")
        token = str(headers.get("Authorization", "")).removeprefix("Bearer ") if isinstance(headers, dict) else ""
        return ShareSettings(int(url["port"]), token) if url and token else None

    @property
    def unshared(self) -> dict[str, Any]:
        """The entry as it would be if it were not shared."""
        plain = {key: value for key, value in self.items() if not (key in ("url", "headers") and self.route)}
        if SHARED_COMMAND in plain:
            plain.setdefault("command", plain.pop(SHARED_COMMAND))
        return plain

    @property
    def runs(self) -> dict[str, Any]:
        """Its command, arguments and environment."""
        return {"command": self.unshared.get("command"), "args": self.get("args") or [], "env": self.get("env") or {}}

    @property
    def obstacle(self) -> str | None:
        """Why the proxy cannot run it, as far as the entry itself shows."""
        command, args, env = self.runs.values()
        if "url" in self.unshared or not command:
            return "it is not a stdio server"
        if str(self.get("enabled")).strip().lower() in ("false", "0", "no", "off"):
            return "it is disabled"
        well_formed = isinstance(args, list) and isinstance(env, dict)
        if not well_formed or not all(isinstance(text, str) for text in [command, *args, *env, *env.values()]):
            return "its command, args and env must be text, a list of text and a mapping of text; quote any numbers"
        return None

    @property
    def may_keep_state(self) -> bool:
        return not self.obstacle and not is_stateless(self.runs["command"], self.runs["args"])

    def seconds(self, key: str) -> float | None:
        """One of its time limits, or Hermes's default. Those on idleness and age may stand under `lifecycle`."""
        default, value = {"connect_timeout": 60, "timeout": 300}.get(key), self.get(key)
        if value is None and not default and isinstance(self.get("lifecycle"), dict):
            value = self["lifecycle"].get(key)
        try:
            return float(value or 0) if float(value or 0) > 0 else default
        except (TypeError, ValueError):
            return default


def servers_in(text: str) -> dict[str, ServerEntry]:
    if not isinstance(section := parse(text).get("mcp_servers") or {}, dict):
        raise PlannerError("config.yaml and its `mcp_servers` must be mappings of names to settings; correct it")
    return {str(name): ServerEntry(entry) for name, entry in section.items() if isinstance(entry, dict)}


class ConfigFile(EditedFile):
    def __init__(self, home: Path) -> None:
        super().__init__(home / "config.yaml")
        if not self.status:
            raise PlannerError(f"{self.path} does not exist; set HERMES_HOME to Hermes's home")
        self.home, self.servers = home, servers_in(self.text)
        self.shared = [name for name, entry in self.servers.items() if entry.route]
        found = filter(None, (entry.address for entry in self.servers.values()))
        self.address = next((each for each in found if len(each.token) >= 32 and each.token.isalnum()), None)

    def require_owner(self) -> None:
        """Refuses another user's home. Hermes could not read our files, and its servers must not get our rights."""
        if (owner := self.home.stat().st_uid) != os.geteuid():
            raise Refusal(f"{self.home} belongs to uid {owner}; run this as that user (`docker exec -u`, `sudo -u`)")

    def replace(self, text: str, mode: int) -> Path:
        """Writes the new text, and returns where the old one is kept."""
        folder = make_private(data_folder(self.home) / "config-backups")
        backup = replace_file(folder / f"config-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.yaml", self.text)
        self.write(text, mode)
        return backup
