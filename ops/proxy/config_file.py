"""Hermes's config.yaml and its `mcp_servers` entries.

A shared entry keeps everything it had. It gains `url` and `headers`, and its `command` becomes `shared_command`.
So the file alone says how to start the server and how to undo the sharing, whoever has rewritten it since.
"""

import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...execution.installed import yaml_text
from ...execution.storage.atomic import replace_file
from ...execution.storage.edited_file import EditedFile
from ...execution.storage.home import data_folder, make_private
from ...planner.errors import PlannerError, Refusal
from .state import SHARED_URL, ShareSettings

ServerEntry = dict[str, Any]

SHARED_COMMAND = "shared_command"
ADDED_KEYS = ("url", "headers")


def shared_url(entry: ServerEntry) -> re.Match[str] | None:
    return SHARED_URL.fullmatch(str(entry.get("url")))


def is_shared(entry: ServerEntry) -> bool:
    return shared_url(entry) is not None


def address_of(entry: ServerEntry) -> ShareSettings | None:
    """The port and token that a shared entry holds."""
    url, headers = shared_url(entry), entry.get("headers")
    token = str(headers.get("Authorization", "")).removeprefix("Bearer ") if isinstance(headers, dict) else ""
    return ShareSettings(int(url["port"]), token) if url and token else None


def as_stdio(entry: ServerEntry) -> ServerEntry:
    """The entry as it would be if it were not shared."""
    plain = {key: value for key, value in entry.items() if not (key in ADDED_KEYS and is_shared(entry))}
    if SHARED_COMMAND in plain:
        plain.setdefault("command", plain.pop(SHARED_COMMAND))
    return plain


def parse(text: str) -> dict[Any, Any]:
    document = yaml_text.parse(text)
    if not isinstance(document.get("mcp_servers") or {}, dict):
        raise PlannerError("config.yaml and its `mcp_servers` must be mappings of names to settings; correct it")
    return document


def servers_in(document: dict[Any, Any]) -> dict[str, ServerEntry]:
    return {str(name): entry for name, entry in (document.get("mcp_servers") or {}).items() if isinstance(entry, dict)}


class ConfigFile(EditedFile):
    def __init__(self, home: Path) -> None:
        super().__init__(home / "config.yaml")
        self.home = home
        if not self.status:
            raise PlannerError(f"{self.path} does not exist; set HERMES_HOME to Hermes's home")
        self.document = parse(self.text)
        self.servers = servers_in(self.document)

    @property
    def shared(self) -> list[str]:
        return [name for name, entry in self.servers.items() if is_shared(entry)]

    @property
    def address(self) -> ShareSettings | None:
        found = filter(None, map(address_of, self.servers.values()))
        return next((each for each in found if len(each.token) >= 32 and each.token.isalnum()), None)

    def require_owner(self) -> None:
        """Hermes could not read another user's files, and its servers must not get that user's rights."""
        owner = self.home.stat().st_uid
        if owner != os.geteuid():
            raise Refusal(f"{self.home} belongs to uid {owner}; run this as that user (`docker exec -u`, `sudo -u`)")

    def require_writable(self) -> None:
        self.require_owner()
        super().require_writable()

    def replace(self, text: str, mode: int) -> Path:
        """Write the new text, and return where the old one is kept."""
        folder = make_private(data_folder(self.home) / "config-backups")
        backup = folder / f"config-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.yaml"
        replace_file(backup, self.text)
        self.write(text, mode)
        return backup
