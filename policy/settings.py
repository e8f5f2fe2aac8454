"""The operator's config.toml."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ..planner.records import Record


def _anchored(path: str) -> str:
    if not (path.startswith(("/", "~/")) or path == "~") or "\0" in path:
        raise ValueError(f"{path!r} must be an absolute path or start with ~/")
    return path


Folder = Annotated[str, AfterValidator(_anchored)]
Platform = Annotated[str, AfterValidator(lambda name: name.strip().lower())]


class BrainSettings(Record):
    vault: Folder | None = None
    """The operator's notes. File tasks never read them, even inside a root."""


class Settings(Record):
    version: Literal[1] = 1
    deadline_ms: int = Field(default=500, ge=1, le=60_000, strict=True)
    """The most that the layer may cost a turn."""
    roots: tuple[Folder, ...] = ()
    """Readable beside the session's directory."""
    platforms: tuple[Platform, ...] = ("cli", "tui")
    """Where briefings go. Shadow covers every platform."""
    conversation_chars: int = Field(default=60_000, ge=0, strict=True)
    """The most briefing text that one conversation may hold."""
    allow_unconfined_reads: bool = Field(default=False, strict=True)
    """Run reads even where the kernel cannot confine the worker."""
    brain: BrainSettings = Field(default_factory=BrainSettings)
