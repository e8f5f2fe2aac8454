"""Where a question goes. The address is known before any socket opens; the key is fetched only after consent."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from ...policy.egress import ModelSettings, checked_endpoint


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(default="", repr=False)
    anthropic: bool = False
    """It speaks Anthropic's Messages API, not OpenAI's chat completions."""
    bearer: bool = True
    """It takes the key as a bearer token, not in `x-api-key`."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Destination:
    origin: str
    """Scheme, host and port: what a person consents to."""
    model: str
    chosen_by: str
    endpoint: Callable[[], Endpoint]
    """It may use the network, as Hermes does to renew a token."""


def origin_of(url: str) -> str:
    try:
        parts = urlsplit(checked_endpoint(url).lower())
        usual_port = parts.port == {"http": 80, "https": 443}[parts.scheme]
    except ValueError as error:
        raise PlannerError(f"the model's address is not usable: {error}") from error
    return f"{parts.scheme}://{parts.netloc.rpartition(':')[0] if usual_port else parts.netloc}"


def named_destination(url: str, settings: ModelSettings) -> Destination:
    """Hermes's keys are never offered to it."""
    key = os.environ.get(settings.key_env, "").strip() if settings.key_env else ""
    if settings.key_env and not key:
        raise PlannerError("the variable that [model] key_env names is not set; export it, or run `hermes planner`")
    return Destination(origin_of(url), settings.name or "default", "[model] endpoint", lambda: Endpoint(url, key))
