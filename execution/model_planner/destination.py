"""Where a question goes. The address is known before any socket opens; the key is fetched only after consent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from ...policy.settings.model import checked_endpoint


class Prompt(NamedTuple):
    instructions: str
    question: str
    schema: Mapping[str, Any] | None
    """Of the reply, where structured output is wanted."""

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "system", "content": self.instructions}, {"role": "user", "content": self.question}]

    @property
    def chat_format(self) -> dict[str, Any]:
        """What a chat completion adds to ask for structured output."""
        wanted = {"type": "json_schema", "json_schema": {"name": "plan", "schema": self.schema}}
        return {"response_format": wanted} if self.schema else {}


@dataclass(frozen=True)
class Post:
    """An HTTP request that is built and not yet sent."""

    url: str
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    key: str = field(default="", repr=False)
    """It is in the headers already. An error message that echoes it is masked."""
    tls: SSLContext | None = None


@dataclass(frozen=True)
class Destination:
    origin: str
    """Scheme, host and port: what a person consents to."""
    model: str
    chosen_by: str
    build: Callable[[Prompt], Post]
    """It may use the network, as Hermes does to renew a token, but never sends the prompt."""


def origin_of(url: str) -> str:
    try:
        parts = urlsplit(checked_endpoint(url).lower())
        usual_port = parts.port == {"http": 80, "https": 443}[parts.scheme]
    except ValueError as error:
        raise PlannerError(f"the model's address is not usable: {error}") from error
    return f"{parts.scheme}://{parts.netloc.rpartition(':')[0] if usual_port else parts.netloc}"


def checked_key(key: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise PlannerError("the key holds a character that no key has; copy it again")
    return key
