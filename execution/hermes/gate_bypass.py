"""Ways in which Hermes could write without making a write call. Standard library only, since `status` asks too."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .host import codex_runtime_key

# These hand the turn to another program, whose tools Hermes never sees.
_CODEX, _COPILOT = "codex_app_server", "copilot-acp"
COPILOT_REFUSED = f"the {_COPILOT} provider runs tools outside Hermes, so the write gate stops calls to it"


def outside_runtime() -> str | None:
    """What the operator should know if config.yaml names such a program."""
    from hermes_cli.config import get_compatible_custom_providers, load_config_readonly

    config = load_config_readonly()
    # A provider that the config only defines counts too, since `/model` can switch to it.
    for section in (config.get("model"), config.get("delegation"), *get_compatible_custom_providers(config)):
        if key := codex_runtime_key(section):
            return f"with {key}: {_CODEX} in config.yaml, tools run outside Hermes, and the gate CANNOT HOLD them"
        if isinstance(section, Mapping) and _COPILOT in str(section.get("provider")).lower():
            return f"{COPILOT_REFUSED}; choose another provider in config.yaml"
    return None


def outside_runtime_of(home: Path) -> str | None:
    """For a command. Hermes's config code is slow to load, so it is asked only if the file has one of the names."""
    with suppress(OSError, ImportError):
        written = (home / "config.yaml").read_bytes().lower()
        if _CODEX.encode() in written or _COPILOT.encode() in written:
            return outside_runtime()
    return None


def goes_to_copilot(call: Mapping[str, Any]) -> bool:
    """Hermes's own test. It also finds `--provider`, `/model` and a fallback, which the config does not show."""
    return call.get("provider") == _COPILOT or str(call.get("base_url")).startswith("acp://copilot")


def copilot_refusal() -> SimpleNamespace:
    """In place of the provider's response, and in its shape."""
    text = f"Not sent: {COPILOT_REFUSED}. Choose another provider."
    choice = SimpleNamespace(message=SimpleNamespace(content=text, tool_calls=None), finish_reason="stop")
    return SimpleNamespace(choices=[choice], usage=None, model=_COPILOT)
