"""Ways in which Hermes could write without passing the gate. Standard library only, since `status` asks too."""

import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from .config_file import is_enabled, live_config, value_at

# These hand the turn to another program, whose tools Hermes never sees.
_CODEX, _COPILOT = "codex_app_server", "copilot-acp"
CODEX_REFUSED = f"the {_CODEX} runtime runs tools outside Hermes, so the write gate refuses its turns"
COPILOT_REFUSED = f"the {_COPILOT} provider runs tools outside Hermes, so the write gate stops calls to it"
IN_A_HOST = (
    "with plugins.isolation: host the write gate cannot queue a call, so it refuses every write; "
    "set that to in_process in config.yaml"
)


def is_in_a_host() -> bool:
    """Whether Hermes runs its plugins in a process of their own, and this is it."""
    return os.environ.get("HERMES_PLUGIN_HOST_PROCESS") == "1"


def refuse_outside_runtime(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook that refuses to start Codex or Copilot, since no hook can stop their turns or an auxiliary call."""
    if event != "subprocess.Popen" or not isinstance(words := arguments[1], list | tuple):
        return
    if "app-server" in words[1:2]:
        raise RuntimeError(CODEX_REFUSED)
    if "--acp" in words:
        raise RuntimeError(COPILOT_REFUSED)


def outside_runtime() -> str | None:
    """A warning if config.yaml hands turns to Codex or Copilot, whose tools Hermes never sees."""
    from hermes_cli.config import get_compatible_custom_providers

    from .host import codex_runtime_key

    config = live_config()
    # A provider that the config only defines counts too, since `/model` can switch to it.
    for section in (config.get("model"), config.get("delegation"), *get_compatible_custom_providers(config)):
        if key := codex_runtime_key(section):
            return f"{CODEX_REFUSED}; take {key}: {_CODEX} out of config.yaml"
        if isinstance(section, Mapping) and _COPILOT in str(section.get("provider")).lower():
            return f"{COPILOT_REFUSED}; choose another provider in config.yaml"
    return None


def why_not_loaded() -> str | None:
    """For a command: why a Hermes started from here would not load the plugin at all."""
    if os.environ.get("HERMES_SAFE_MODE", "").strip().lower() in ("1", "true", "yes", "on"):
        return "HERMES_SAFE_MODE keeps Hermes from loading any plugin; unset it"
    return None if is_enabled(live_config()) else "the plugin is not enabled; run `hermes plugins enable planner`"


def obstacle() -> str | None:
    """For a command: why a gated Hermes would refuse its turns or its writes."""
    isolation = str(value_at(live_config(), "plugins.isolation")).strip().lower()
    return IN_A_HOST if isolation == "host" else outside_runtime()


def goes_to_copilot(call: Mapping[str, Any]) -> bool:
    """Whether a model call goes to Copilot. This also finds `--provider`, `/model` and a fallback."""
    return call.get("provider") == _COPILOT or str(call.get("base_url")).startswith("acp://copilot")


def copilot_refusal() -> SimpleNamespace:
    """The refusal that stands in for Copilot's response, in a response's shape."""
    text = f"Not sent: {COPILOT_REFUSED}. Choose another provider."
    choice = SimpleNamespace(message=SimpleNamespace(content=text, tool_calls=None), finish_reason="stop")
    return SimpleNamespace(choices=[choice], usage=None, model=_COPILOT)
