"""Hermes's configured provider, without Hermes's client, which tries other providers when one fails.

Hermes's own resolver can use the network, so the address is first worked out from its config alone.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from ...planner.errors import PlannerError
from ..egress.destination import Destination, Endpoint, origin_of
from .host import install_trees
from .internals import internal

_REMEDY = "set [model] endpoint in the planner's config.toml"
# These sign in or talk in ways of their own.
_UNSUPPORTED = ("bedrock", "copilot-acp", "moa", "openai-codex", "vertex")
_MODES = ("chat_completions", "codex_responses", "anthropic_messages")


def configured_provider(model_name: str | None) -> Destination:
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
    hermes_model = _expanded(str(model.get("default") or model.get("model") or ""))
    if not (name := model_name or _as_sent(hermes_model, provider)):
        raise PlannerError("Hermes's config names no model; run `hermes model`, or set [model] name")
    return Destination(origin_of(url), name, f"Hermes's provider {written}", partial(_endpoint, written, name))


def _look_up(written: str, base_url: str, config: Mapping[str, Any]) -> tuple[str, str]:
    """The provider's own name, where an alias was written, and its address, which may be empty."""
    from hermes_cli.auth import PROVIDER_REGISTRY, AuthError, resolve_provider
    from hermes_cli.config import get_compatible_custom_providers
    from hermes_constants import OPENROUTER_BASE_URL

    if written == "auto":
        return written, base_url  # Without one, Hermes takes whichever provider has a key.
    for entry in () if written in PROVIDER_REGISTRY else get_compatible_custom_providers(config):
        names = [str(entry.get(key) or "").strip().lower().replace(" ", "-") for key in ("name", "provider_key")]
        if written.removeprefix("custom:").replace(" ", "-") in names:
            return "custom", str(entry.get("base_url") or "")
    try:
        provider = resolve_provider(written)  # For a name that is given, this only looks up aliases.
    except AuthError:
        return written, ""
    if provider == "openrouter":
        return provider, _variable("OPENROUTER_BASE_URL") or str(OPENROUTER_BASE_URL)
    if known := PROVIDER_REGISTRY.get(provider):
        return provider, _variable(known.base_url_env_var) or base_url or str(known.inference_base_url)
    return provider, _variable("CUSTOM_BASE_URL") or base_url


def _as_sent(model: str, provider: str) -> str:
    """Hermes respells a name for a vendor's own API: anthropic/claude-sonnet-4.6 becomes claude-sonnet-4-6."""
    respell = internal("hermes_cli.model_normalize", "normalize_model_for_provider")
    resellers = internal("hermes_cli.model_normalize", "_AGGREGATOR_PROVIDERS") or ()
    return str(respell(model, provider)) if respell and provider not in resellers else model


def _variable(name: str) -> str:
    from hermes_cli.config import get_env_value_prefer_dotenv

    value = str(get_env_value_prefer_dotenv(name) or "") if name else ""
    # This reader of Hermes's keeps a comment after the value, which the one that its agent uses drops.
    return re.split(r"\s#", value)[0].strip().strip("\"'")


def _expanded(text: str) -> str:
    """Outside the `hermes` command, Hermes has not loaded its variables yet."""
    return re.sub(r"\$\{(\w+)\}", lambda found: _variable(found[1]), text).strip()


def _endpoint(provider: str, model: str) -> Endpoint:
    from hermes_cli.env_loader import load_hermes_dotenv
    from hermes_cli.runtime_provider import resolve_runtime_provider

    load_hermes_dotenv()
    runtime = resolve_runtime_provider(requested=provider, target_model=model)
    url, mode, key = str(runtime["base_url"]).strip(), runtime.get("api_mode"), runtime.get("api_key") or ""
    headers = runtime.get("extra_headers") or {}
    if mode not in _MODES or not isinstance(key, str):
        raise _cannot_be_asked(provider)
    if mode != "anthropic_messages":
        # Where Hermes prefers the Responses API with a key, the same host serves chat completions too.
        return Endpoint(url, key, headers=headers)
    if _anthropic_says("_is_oauth_token", key) and not _anthropic_says("_is_third_party_anthropic_endpoint", url):
        raise PlannerError(f"its sign-in is for Hermes's own client only; give Hermes an API key, or {_REMEDY}")
    return Endpoint(url, key, anthropic=True, bearer=_anthropic_says("_requires_bearer_auth", url), headers=headers)


def _anthropic_says(question: str, subject: str) -> bool:
    ask = internal("agent.anthropic_adapter", question)
    return bool(ask and ask(subject))


def _cannot_be_asked(provider: str) -> PlannerError:
    return PlannerError(f"Hermes's provider {provider} cannot be asked directly; {_REMEDY}")
