"""Hermes's configured provider, without Hermes's client, which tries other providers when one fails.

Hermes's own resolver can use the network, so the address is first worked out from its config alone.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from ...planner.errors import PlannerError
from ..egress.destination import Access, Destination, origin_of
from .host import install_trees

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
    provider = str(model.get("provider") or "auto").strip().lower()
    if provider in _UNSUPPORTED:
        raise PlannerError(f"Hermes's provider {provider} cannot be asked directly; {_REMEDY}")
    if not (url := _expanded(_address(provider, str(model.get("base_url") or ""), config))):
        raise PlannerError(
            f"Hermes's config does not say where provider {provider} is; run `hermes model` or {_REMEDY}"
        )
    if not (name := model_name or _expanded(str(model.get("default") or model.get("model") or ""))):
        raise PlannerError("Hermes's config names no model; run `hermes model`, or set [model] name")
    return Destination(origin_of(url), name, f"Hermes's provider {provider}", partial(_access, provider, name))


def _address(provider: str, base_url: str, config: Mapping[str, Any]) -> str:
    from hermes_cli.auth import PROVIDER_REGISTRY, AuthError, resolve_provider
    from hermes_cli.config import get_compatible_custom_providers
    from hermes_constants import OPENROUTER_BASE_URL

    if provider == "auto":
        return base_url  # Without one, Hermes takes whichever provider has a key.
    for entry in () if provider in PROVIDER_REGISTRY else get_compatible_custom_providers(config):
        names = [str(entry.get(key) or "").strip().lower().replace(" ", "-") for key in ("name", "provider_key")]
        if provider.removeprefix("custom:").replace(" ", "-") in names:
            return str(entry.get("base_url") or "")
    try:
        provider = resolve_provider(provider)  # For a name that is given, this only looks up aliases.
    except AuthError:
        return ""
    if provider == "openrouter":
        return _variable("OPENROUTER_BASE_URL") or str(OPENROUTER_BASE_URL)
    if known := PROVIDER_REGISTRY.get(provider):
        return _variable(known.base_url_env_var) or base_url or str(known.inference_base_url)
    return _variable("CUSTOM_BASE_URL") or base_url


def _variable(name: str) -> str:
    from hermes_cli.config import get_env_value_prefer_dotenv

    return str(get_env_value_prefer_dotenv(name) or "").strip() if name else ""


def _expanded(text: str) -> str:
    """Outside the `hermes` command, Hermes has not loaded its variables yet."""
    return re.sub(r"\$\{(\w+)\}", lambda found: _variable(found[1]), text).strip()


def _access(provider: str, model: str) -> Access:
    from hermes_cli.env_loader import load_hermes_dotenv
    from hermes_cli.runtime_provider import resolve_runtime_provider

    load_hermes_dotenv()
    runtime = resolve_runtime_provider(requested=provider, target_model=model)
    mode, key = runtime.get("api_mode"), runtime.get("api_key") or ""
    # Where Hermes prefers the Responses API with a key, the same host serves chat completions too.
    if mode not in _MODES or not isinstance(key, str):
        raise PlannerError(f"provider {provider} cannot be asked directly; {_REMEDY}")
    return Access(
        str(runtime["base_url"]).strip(), key, mode == "anthropic_messages", runtime.get("extra_headers") or {}
    )
