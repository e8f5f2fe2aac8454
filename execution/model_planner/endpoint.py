"""The OpenAI-compatible endpoint that `[model]` names. Hermes's keys are never offered to it."""

import json
import os
from functools import partial
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from ...policy.settings.model import ModelSettings
from ..installed.destination import Destination, Post, Prompt, chat_body, checked_key, origin_of


def named_destination(url: str, settings: ModelSettings) -> Destination:
    key = os.environ.get(settings.key_env, "").strip() if settings.key_env else ""
    if settings.key_env and not key:
        raise PlannerError("the variable that [model] key_env names is not set; export it, or run `hermes planner`")
    model = settings.name or "default"
    return Destination(origin_of(url), model, "[model] endpoint", partial(_post, url, model, key))


def encoded_body(url: str, model: str, prompt: Prompt) -> bytes:
    return json.dumps(chat_body(url, model, prompt), ensure_ascii=False, separators=(",", ":")).encode()


def _post(url: str, model: str, key: str, prompt: Prompt) -> Post:
    parts = urlsplit(url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    headers = {"Content-Type": "application/json", "User-Agent": "hermes-planner"}
    if key:
        headers["Authorization"] = f"Bearer {checked_key(key)}"
    return Post(parts._replace(path=path).geturl(), headers, encoded_body(url, model, prompt), key)
