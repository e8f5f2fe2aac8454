"""Where `plan --model` sends its question: to Hermes's own provider, or to an endpoint that the operator names.

Hermes's calls try other providers when one fails, so the layer makes the one request itself. The address is worked out
from the config alone, before any socket opens. The key is fetched only after consent, since that can use the network.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...planner.errors import PlannerError
from ...policy.settings.config import ModelSettings, checked_endpoint
from . import internals
from .host import install_trees

# These take the newer limit on a reply. They may reason, and their thinking counts against it.
_NEWER_MODEL = re.compile(r"(.*/)?(gpt-[4-9]|o\d)", re.IGNORECASE)
_NEWER_HOSTS = (".openai.com", ".openai.azure.com")
_REMEDY = "set [model] endpoint in the planner's config.toml"
# These sign in or talk in ways of their own.
_UNSUPPORTED = ("bedrock", "copilot", "copilot-acp", "moa", "openai-codex", "vertex")
_PATHS = {
    "chat_completions": "/chat/completions",
    "codex_responses": "/responses",
    "anthropic_messages": "/v1/messages",
}
_REPLY_TOKENS = 4_096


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


class Destination(NamedTuple):
    """Where a question goes."""

    origin: str
    """Scheme, host and port: what a person consents to."""
    model: str
    chosen_by: str
    build: Callable[[Prompt], Post]
    """It may use the network, as Hermes does to renew a token, but never sends the prompt."""


def _chat_body(url: str, model: str, prompt: Prompt, limit: int | None = None) -> dict[str, Any]:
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


def _bearer(key: str) -> dict[str, str]:
    if not (key.isascii() and key.isprintable()):
        raise PlannerError("the key holds a character that no key has; copy it again")
    return {"Authorization": f"Bearer {key}"}


def destination_of(settings: ModelSettings) -> Destination:
    """The endpoint that `[model]` names, which is never offered Hermes's keys, or else Hermes's provider."""
    if not settings.endpoint:
        return _hermes_provider(settings.name)
    key = os.environ.get(settings.key_env, "").strip() if settings.key_env else ""
    if settings.key_env and not key:
        raise PlannerError("the variable that [model] key_env names is not set; export it, or run `hermes planner`")
    url, model = urlsplit(settings.endpoint), settings.name or "default"
    address = url._replace(path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions").geturl()

    def post(prompt: Prompt) -> Post:
        headers = {"Content-Type": "application/json", "User-Agent": "hermes-planner", **(_bearer(key) if key else {})}
        return Post(address, headers, encoded_body(address, model, prompt), key)

    return Destination(origin_of(address), model, "[model] endpoint", post)


def encoded_body(url: str, model: str, prompt: Prompt) -> bytes:
    return json.dumps(_chat_body(url, model, prompt), ensure_ascii=False, separators=(",", ":")).encode()


def _hermes_provider(model_name: str | None) -> Destination:
    if not install_trees():
        raise PlannerError(f"Hermes is not installed here, so it has no provider to ask; {_REMEDY}")
    from hermes_cli.config import load_config

    config = load_config()
    section = config.get("model")
    model = section if isinstance(section, Mapping) else {"default": section}
    written = str(model.get("provider") or "auto").strip().lower()
    provider, url = _look_up(written, str(model.get("base_url") or ""), config)
    if provider in _UNSUPPORTED:
        raise _cannot_be_asked(written)
    if not (url := _expanded(url)):
        raise PlannerError(f"Hermes's config does not say where provider {written} is; run `hermes model` or {_REMEDY}")
    # A vendor's own API takes the name without the vendor's.
    hermes_model = _expanded(str(model.get("default") or model.get("model") or ""))
    if not (
        name := model_name or (hermes_model if provider == "openrouter" else hermes_model.removeprefix(f"{provider}/"))
    ):
        raise PlannerError("Hermes's config names no model; run `hermes model`, or set [model] name")
    post = partial(_post, written, name, {**config, "model": model})
    return Destination(origin_of(url), name, f"Hermes's provider {written}", post)


def masked_by_hermes(text: str) -> str:
    """The text with Hermes's own masking of secrets. `Host.redact` would also cut long lines."""
    if not install_trees():
        return text
    from agent.redact import redact_sensitive_text

    return str(redact_sensitive_text(text, file_read=True))


def _look_up(written: str, base_url: str, config: Mapping[str, Any]) -> tuple[str, str]:
    """The provider's own name, where an alias was written, and its address, which may be empty."""
    from hermes_cli.config import get_compatible_custom_providers
    from providers import get_provider_profile

    known = get_provider_profile(written)
    for entry in () if known and known.name != "custom" else get_compatible_custom_providers(config):
        names = [str(entry.get(key) or "").strip().lower().replace(" ", "-") for key in ("name", "provider_key")]
        if written.removeprefix("custom:").replace(" ", "-") in names:
            return "custom", str(entry.get("base_url") or "")
    return (known.name, base_url or known.base_url) if known else (written, base_url)


def _post(provider: str, model: str, config: Mapping[str, Any], prompt: Prompt) -> Post:
    internals.load_env_file()
    runtime = internals.resolve_provider(requested=provider, target_model=model)
    mode, key, url = runtime.get("api_mode"), runtime.get("api_key") or "", urlsplit(str(runtime["base_url"]).strip())
    if mode not in _PATHS or not isinstance(key, str):
        raise _cannot_be_asked(provider)
    if key.startswith("sk-ant-oat"):
        raise PlannerError(f"its sign-in is for Hermes's own client only; give Hermes an API key, or {_REMEDY}")
    path, limit = url.path.rstrip("/"), config["model"].get("max_tokens")
    headers = {"Content-Type": "application/json", **_bearer(key)}
    if mode == "anthropic_messages":
        path = path.removesuffix("/v1")
        headers |= {"x-api-key": key, "anthropic-version": "2023-06-01"}
        if url.hostname == "api.anthropic.com":  # Of those that imitate it, some want the one and some the other.
            del headers["Authorization"]
    elif url.hostname == "generativelanguage.googleapis.com":
        path = path.removesuffix("/openai") + "/openai"
    body = _body(mode, url.geturl(), model, prompt, limit if isinstance(limit, int) else None)
    if url.hostname == "openrouter.ai" and (routing := config.get("provider_routing")):  # It says who may see a prompt.
        body["provider"] = routing
    body |= (runtime.get("request_overrides") or {}).get("extra_body") or {}
    headers |= (config["model"].get("default_headers") or {}) | (runtime.get("extra_headers") or {})
    return Post(url._replace(path=path + _PATHS[mode]).geturl(), headers, json.dumps(body).encode(), key)


def _body(mode: str, url: str, model: str, prompt: Prompt, limit: int | None) -> dict[str, Any]:
    if mode == "chat_completions":
        return _chat_body(url, model, prompt, limit)
    question = [{"role": "user", "content": prompt.question}]
    if mode == "anthropic_messages":
        name = model.replace(".", "-") if model.startswith("claude") else model
        return {
            "model": name,
            "system": prompt.instructions,
            "messages": question,
            "max_tokens": limit or _REPLY_TOKENS,
        }
    wanted = {"type": "json_schema", "name": "plan", "schema": prompt.schema, "strict": False}
    body = {"model": model, "instructions": prompt.instructions, "input": question, "store": False}
    return (
        body | ({"text": {"format": wanted}} if prompt.schema else {}) | ({"max_output_tokens": limit} if limit else {})
    )


def _cannot_be_asked(provider: str) -> PlannerError:
    return PlannerError(f"Hermes's provider {provider} cannot be asked directly; {_REMEDY}")


def _expanded(text: str) -> str:
    """Expands `${NAME}` from Hermes's `.env`, which is not loaded yet outside the `hermes` command."""
    from hermes_cli.config import get_env_value_prefer_dotenv

    def value(found: re.Match[str]) -> str:
        # This reader of Hermes's keeps a comment after the value, which the one that its agent uses drops.
        return re.split(r"\s#", str(get_env_value_prefer_dotenv(found[1]) or ""))[0].strip().strip("\"'")

    return re.sub(r"\$\{(\w+)\}", value, text).strip()
