"""Where a question goes. The address is known before any socket opens; the key is fetched only after consent."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from ...policy.settings.model import checked_endpoint

# These take the newer limit on a reply. They may reason, and their thinking counts against it.
_NEWER_MODEL = re.compile(r"(.*/)?(gpt-[4-9]|o\d)", re.IGNORECASE)
_NEWER_HOSTS = (".openai.com", ".openai.azure.com")


class Prompt(NamedTuple):
    instructions: str
    question: str
    schema: Mapping[str, Any] | None
    """Of the reply, where structured output is wanted."""


@dataclass(frozen=True)
class Post:
    """An HTTP request that is built and not yet sent."""

    url: str
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    key: str = field(default="", repr=False)
    """It is in the headers already. An error message that echoes it is masked."""


@dataclass(frozen=True)
class Destination:
    origin: str
    """Scheme, host and port: what a person consents to."""
    model: str
    chosen_by: str
    build: Callable[[Prompt], Post]
    """It may use the network, as Hermes does to renew a token, but never sends the prompt."""


def chat_body(url: str, model: str, prompt: Prompt, limit: int | None = None) -> dict[str, Any]:
    """A chat completion, with a limit on its reply."""
    is_newer = origin_of(url).endswith(_NEWER_HOSTS) or _NEWER_MODEL.match(model)
    tokens = {"max_completion_tokens": limit or 16_384} if is_newer else {"max_tokens": limit or 2_048}
    messages = [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.question}]
    wanted = {"type": "json_schema", "json_schema": {"name": "plan", "schema": prompt.schema}}
    return {"model": model, **tokens, "messages": messages, **({"response_format": wanted} if prompt.schema else {})}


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
