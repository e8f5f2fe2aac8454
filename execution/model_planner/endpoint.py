"""The OpenAI-compatible endpoint that `[model]` names. Hermes's keys are never offered to it."""

import json
import os
from functools import partial
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from ...policy.settings.model import ModelSettings
from ..hermes.provider import token_parameter
from .destination import Destination, Post, Prompt, checked_key, origin_of

# Models that take the newer parameter may reason, and their thinking counts against it.
_REPLY_TOKENS = {"max_tokens": 2_048, "max_completion_tokens": 16_384}


def named_destination(url: str, settings: ModelSettings) -> Destination:
    key = os.environ.get(settings.key_env, "").strip() if settings.key_env else ""
    if settings.key_env and not key:
        raise PlannerError("the variable that [model] key_env names is not set; export it, or run `hermes planner`")
    model = settings.name or "default"
    return Destination(origin_of(url), model, "[model] endpoint", partial(_post, url, model, key))


def chat_body(url: str, model: str, prompt: Prompt) -> bytes:
    """Where Hermes is not there to say which limit the model takes, it has none, which every model accepts."""
    parameter = token_parameter(url, model)
    limit = {parameter: _REPLY_TOKENS[parameter]} if parameter else {}
    body = {"model": model, **limit, "messages": prompt.messages, **prompt.chat_format}
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def _post(url: str, model: str, key: str, prompt: Prompt) -> Post:
    parts = urlsplit(url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    headers = {"Content-Type": "application/json", "User-Agent": "hermes-planner"}
    if key:
        headers["Authorization"] = f"Bearer {checked_key(key)}"
    return Post(parts._replace(path=path).geturl(), headers, chat_body(url, model, prompt), key)
