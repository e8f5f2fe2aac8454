"""The settings of the operator's config.toml."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from ...planner.records import Record
from ..authority.writes import WriteSettings
from .folder import Folder
from .notes import BrainSettings

DEADLINE_S = 30
_ENDPOINT = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?(?:/[!-~]*)?", re.ASCII | re.IGNORECASE)
PREVIEW_DEADLINE_MS = 20_000
# No person types on these, and a scheduled job gains more from a routine than from a briefing.
NEVER_OFFERED = ("subagent", "curator", "cron", "webhook", "tool", "unknown", "")


def checked_endpoint(url: str) -> str:
    """Checks a model's address, which is announced and recorded, and so may hold no password."""
    if not _ENDPOINT.fullmatch(url := url.strip()):
        raise ValueError("must be a URL such as http://127.0.0.1:8080/v1, with no user or password in it")
    return url


class ModelSettings(Record):
    """The `[model]` settings."""

    endpoint: Annotated[str, AfterValidator(checked_endpoint)] | None = None
    """An OpenAI-compatible base URL. Without one, Hermes's configured provider is asked."""
    name: str | None = Field(default=None, min_length=1)
    key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The variable that holds the endpoint's key."""
    daily_calls: int = Field(default=20, ge=0, strict=True)
    deadline_s: float = Field(default=DEADLINE_S, gt=0, le=DEADLINE_S, strict=True)
    json_schema: bool = Field(default=True, strict=True)
    """Ask for structured output, which some endpoints reject."""


def _one_platform(name: str) -> str:
    name = name.strip().lower()
    if not re.fullmatch(r"\w[\w-]*", name) or name in ("all", "any", "none", "default"):
        raise ValueError(f'{name!r} is no platform; name each one in quotes of its own, as in ["cli", "telegram"]')
    return name


Platform = Annotated[str, AfterValidator(_one_platform)]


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
    holdout: float | None = Field(default=None, ge=0, le=1, strict=True)
    """The share of eligible turns that get no briefing, as a control. Unset, the layer chooses it."""
    receipt_detail_mb: float = Field(default=100, gt=0, le=1e6, strict=True)
    """Past this, the oldest turns' plans and calls are removed. Their decisions stay."""
    model: ModelSettings = Field(default_factory=ModelSettings)
    writes: WriteSettings = Field(default_factory=WriteSettings)
    brain: BrainSettings = Field(default_factory=BrainSettings)

    def unhurried(self) -> Self:
        """These settings with a long deadline, for a plan that a person asked for."""
        return self.model_copy(update={"deadline_ms": PREVIEW_DEADLINE_MS})
