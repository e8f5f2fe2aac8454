"""Hermes's config.yaml and its `mcp_servers` entries.

A shared entry keeps everything it had. It gains `url` and `headers`, and its `command` becomes `shared_command`.
So the file alone says how to start the server and how to undo the sharing, whoever has rewritten it since.
"""

import errno
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from ...execution.storage.atomic import replace_file
from ...execution.storage.home import data_folder, make_private
from ...planner.errors import PlannerError, Refusal
from .state import SHARED_URL, ShareSettings
from .yaml_spans import load

ServerEntry = dict[str, Any]

SHARED_COMMAND = "shared_command"
ADDED_KEYS = ("url", "headers")
_MAX_BYTES = 1_000_000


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
    try:
        document = load(text) or {}
    except (YAMLError, ValueError, TypeError) as error:
        # The error's own text quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise PlannerError(f"config.yaml is not valid YAML{place}; correct it and try again") from error
    if not isinstance(document, dict) or not isinstance(document.get("mcp_servers") or {}, dict):
        raise PlannerError("config.yaml and its `mcp_servers` must be mappings of names to settings; correct it")
    return document


def servers_in(document: dict[Any, Any]) -> dict[str, ServerEntry]:
    return {str(name): entry for name, entry in (document.get("mcp_servers") or {}).items() if isinstance(entry, dict)}


class ConfigFile:
    """The file as it was when this was made."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.path = (home / "config.yaml").resolve()
        if not self.path.exists():
            raise PlannerError(f"{self.path} does not exist; set HERMES_HOME to Hermes's home")
        self.status = self.path.stat()
        if self.status.st_size > _MAX_BYTES:
            raise PlannerError(f"{self.path} is over 1 MB, which is more than the proxy reads; shorten it")
        try:
            self.text = self.path.read_bytes().decode()
        except UnicodeDecodeError as error:
            raise PlannerError(f"{self.path} is not UTF-8, so Hermes cannot read it; save it as UTF-8") from error
        self.document = parse(self.text)
        self.servers = servers_in(self.document)

    @property
    def mode(self) -> int:
        return self.status.st_mode & 0o777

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
        if not (self.mode & 0o200 and os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)):
            raise Refusal(f"{self.path} or its folder is read-only; make it writable and try again")

    def replace(self, text: str, mode: int) -> Path:
        """Write the new text, and return where the old one is kept."""
        folder = make_private(data_folder(self.home) / "config-backups")
        backup = folder / f"config-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.yaml"
        replace_file(backup, self.text)
        if self.path.read_bytes() != self.text.encode():
            raise Refusal(f"{self.path} changed meanwhile, so it was left alone; try again")
        try:
            replace_file(self.path, text, mode)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            # The file itself is mounted into a container. Hermes then writes it in place too.
            self._overwrite(text.encode(), mode)
        return backup

    def _overwrite(self, content: bytes, mode: int) -> None:
        with self.path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, len(content))  # A full disk must stop it before the first byte.
            self.path.chmod(mode)
            file.write(content)
            file.truncate()
