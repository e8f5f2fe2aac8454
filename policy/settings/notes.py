"""The `[brain]` settings."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from ...planner.records import Record
from .folder import Folder

_URL = re.compile(r"http://(?P<host>[A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\]):(?P<port>[0-9]{1,5})/?")


def host_and_port(url: str) -> tuple[str, int]:
    if not (found := _URL.fullmatch(url)) or not 0 < int(found["port"]) < 65_536:
        raise ValueError("must have the form http://HOST:PORT; for encryption, point it at a tunnel")
    return found["host"].strip("[]"), int(found["port"])


def _reachable(url: str) -> str:
    host_and_port(url)
    return url.rstrip("/")


def _inside_the_vault(folder: str) -> str:
    if "\0" in folder or any(not part or part.startswith(".") for part in folder.rstrip("/").split("/")):
        raise ValueError(f"{folder!r} must be a visible folder inside the vault, such as Inbox")
    return folder.rstrip("/")


class BrainSettings(Record):
    vault: Folder | None = None
    """The operator's notes. File tasks never read them, even inside a root."""
    exclude: tuple[str, ...] = ()
    """Paths in the vault, or patterns as in .gitignore."""
    inbox: Annotated[str, AfterValidator(_inside_the_vault)] = "Inbox"
    url: Annotated[str, AfterValidator(_reachable)] | None = None
    """The read API of a vault elsewhere. Where it is set, notes are read through it."""

    @model_validator(mode="after")
    def _excludes_are_applied_here(self) -> Self:
        if self.exclude and self.url and not self.vault:
            raise ValueError("exclude has no effect on a remote vault; set it where `brain serve` runs")
        return self
