"""Hermes's MEMORY.md and USER.md, changed only through its own store, with its lock, its limit and its scan."""

from pathlib import Path
from typing import Literal

from ...planner.errors import PlannerError, Refusal
from . import internals
from .config_file import read_config_or_nothing

MemoryFile = Literal["MEMORY.md", "USER.md"]
SEPARATOR = "\n§\n"
_TARGETS = {"MEMORY.md": "memory", "USER.md": "user"}
_SWITCHES = {"MEMORY.md": "memory_enabled", "USER.md": "user_profile_enabled"}


def read_entries(home: Path, file: MemoryFile) -> list[str]:
    """The entries of a memory file. An unreadable one is an error, since Hermes would overwrite it as empty."""
    path = home / "memories" / file
    try:
        return [entry.strip() for entry in path.read_text(encoding="utf-8-sig").split(SEPARATOR) if entry.strip()]
    except FileNotFoundError:
        return []
    except UnicodeDecodeError as error:
        raise PlannerError(f"{path} is not UTF-8, so Hermes cannot read it either; save it as UTF-8") from error


def is_in_use(home: Path, file: MemoryFile) -> bool:
    settings = read_config_or_nothing(home).get("memory")
    return not isinstance(settings, dict) or bool(settings.get(_SWITCHES[file], True))


def passes_scan(text: str) -> bool:
    try:
        return not internals.scan_memory(text)
    except internals.Missing:  # The store still scans what it is given.
        return True


def add_entry(home: Path, file: MemoryFile, text: str) -> None:
    read_entries(home, file)
    answer = internals.memory_store().add(_TARGETS[file], text)
    if not answer.get("success") and "usage" in answer:
        raise Refusal(
            f"{file} is full ({answer['usage']} characters) and this entry has {len(text)}; "
            "ask Hermes to tidy its memory, or raise its limit under `memory` in config.yaml"
        )
    if not answer.get("success"):
        raise Refusal(f"Hermes's memory refused the entry: {answer.get('error')}")


def remove_entry(home: Path, file: MemoryFile, text: str) -> bool:
    """Removes the entry that is this very text, if any. Hermes would also remove one that merely contains it."""
    if text not in read_entries(home, file):
        return False
    answer = internals.memory_store().remove(_TARGETS[file], text)
    if not answer.get("success"):
        raise Refusal(f"Hermes's memory kept the entry ({answer.get('error')}); take it out of {file} by hand")
    return True
