"""When a request may go to a model."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from ...planner.records import Record
from .flags import PREFIX, Flags

MAX_PAYLOAD_BYTES = 60_000
DEADLINE_S = 30
_ENDPOINT = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?(?:/[!-~]*)?", re.ASCII | re.IGNORECASE)


def checked_endpoint(url: str) -> str:
    """An address is announced and recorded, so it may hold no password."""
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


def flag_refusal(flags: Flags) -> str | None:
    if flags.on("EGRESS"):
        return None
    return f"asking a model is switched off; set {PREFIX}SHADOW=1 and {PREFIX}EGRESS=1"


def size_refusal(size: int) -> str | None:
    if size <= MAX_PAYLOAD_BYTES:
        return None
    return f"the payload has at least {size:,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}; shorten the request"


def budget_refusal(calls_today: int, settings: ModelSettings) -> str | None:
    if calls_today < settings.daily_calls:
        return None
    return f"the daily budget of {settings.daily_calls} calls is spent; wait for 00:00 UTC or raise [model] daily_calls"
