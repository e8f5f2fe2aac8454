"""Which provider and model Hermes is configured for.

Hermes's own resolver can use the network, so the address is first worked out from its config alone.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from ...planner.errors import PlannerError
from ..model_planner.destination import Destination, origin_of
from .host import install_trees
from .internals import internal
from .request import REMEDY, build_request, cannot_be_asked

# These sign in or talk in ways of their own.
_UNSUPPORTED = ("bedrock", "copilot-acp", "moa", "openai-codex", "vertex")


def configured_provider(model_name: str | None) -> Destination:
    if not install_trees():
        raise PlannerError(f"Hermes is not installed here, so it has no provider to ask; {REMEDY}")
    from hermes_cli.config import load_config

    config = load_config()
    section = config.get("model")
    model = section if isinstance(section, Mapping) else {"default": section}
    written = str(model.get("provider") or "auto").strip().lower()
    provider, url = _look_up(written, str(model.get("base_url") or ""), config)
    if provider in _UNSUPPORTED:
        raise cannot_be_asked(written)
    if not (url := _expanded(url)):
        raise PlannerError(f"Hermes's config does not say where provider {written} is; run `hermes model` or {REMEDY}")
    hermes_model = _expanded(str(model.get("default") or model.get("model") or ""))
    if not (name := model_name or _as_sent(hermes_model, provider)):
        raise PlannerError("Hermes's config names no model; run `hermes model`, or set [model] name")
    return Destination(origin_of(url), name, f"Hermes's provider {written}", partial(build_request, written, name))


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


def token_parameter(url: str, model: str) -> str | None:
    """What Hermes calls the limit on a reply from this model at this address. None where it cannot be asked."""
    if not install_trees() or not (is_newer := internal("utils", "model_forces_max_completion_tokens")):
        return None
    is_openai = origin_of(url).endswith((".openai.com", ".openai.azure.com", ".githubcopilot.com"))
    return "max_completion_tokens" if is_openai or is_newer(model) else "max_tokens"


def masked_by_hermes(text: str) -> str:
    """Not `Host.redact`, which also cuts long lines, as `read_file` does."""
    mask = internal("agent.redact", "redact_sensitive_text") if install_trees() else None
    return str(mask(text, file_read=True)) if mask else text
