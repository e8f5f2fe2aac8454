"""Asks Hermes what a session may do."""

import os
import re
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from ..host import Host
from .words import own_words

# The toolset that brings each tool, beside the platforms' `hermes-*` ones, which bring all but to a webhook.
_TOOLSETS = {"read_file": "file", "search_files": "file", "session_search": "session_search"}
_EVERYTHING = {"all", "*", "coding"}


def current_home() -> str:
    """One process can serve several profiles, so ask on each turn."""
    from hermes_constants import get_hermes_home

    return str(get_hermes_home())


def install_trees() -> tuple[str, ...]:
    spec = find_spec("hermes_constants")
    return (os.path.dirname(spec.origin),) if spec and spec.origin else ()


def operator_host() -> Host:
    """For a command. Where Hermes is installed, its rules for files hold there too."""
    return _with_file_rules(Host()) if install_trees() else Host(own_words=own_words)


def session_host(platform: str, seen_tools: frozenset[str] | None, withheld: str | None) -> Host:
    """For a live turn. Call it in the turn's context, which holds its directory and profile."""
    from agent.runtime_cwd import resolve_agent_cwd
    from hermes_cli.config import load_config_readonly

    config = load_config_readonly()
    backend = os.environ.get("TERMINAL_ENV") or _setting(config, "terminal", "backend") or "local"
    if backend != "local":
        withheld = f"the {backend} backend's files are not this machine's"
    if "codex_app_server" in (_setting(config, "model", key) for key in ("openai_runtime", "api_mode")):
        withheld = "the codex_app_server runtime sends no briefing to the model"
    limit = _setting(config, "hooks", "output_spill", "max_chars")
    host = Host(
        cwd=str(resolve_agent_cwd()),
        tools=_configured_tools(config, platform) if seen_tools is None else seen_tools,
        withheld=withheld,
        briefing_limit=min(int(limit), 100_000) if str(limit).isdigit() and int(limit) else Host.briefing_limit,
    )
    return _with_file_rules(host)


def is_background_review() -> bool:
    # Hermes publishes no way to tell. The module is internal, so it is looked for and never imported.
    origin = getattr(sys.modules.get("tools.skill_provenance"), "get_current_write_origin", None)
    return bool(origin and origin() == "background_review") or threading.current_thread().name == "bg-review"


def _with_file_rules(host: Host) -> Host:
    from agent.file_safety import get_read_block_error
    from agent.redact import redact_sensitive_text
    from hermes_constants import get_subprocess_home

    return replace(
        host,
        tilde=get_subprocess_home() or host.tilde,
        install_trees=install_trees(),
        refusal=lambda path: "Hermes refuses to read it" if get_read_block_error(path) else None,
        redact=partial(redact_sensitive_text, file_read=True),
        own_words=own_words,
    )


def _configured_tools(config: Mapping[str, Any], platform: str) -> frozenset[str]:
    """A cautious guess, for a session's first turn. An unknown toolset counts as bringing nothing."""
    configured = _setting(config, "platform_toolsets", "cli" if platform == "tui" else platform)
    chosen = _chosen_at_start(platform) or (configured if isinstance(configured, list) else [f"hermes-{platform}"])
    everything = any(
        name in _EVERYTHING or (str(name).startswith("hermes-") and name != "hermes-webhook") for name in chosen
    )
    disabled = _setting(config, "agent", "disabled_toolsets") or ()
    return frozenset(
        tool for tool, toolset in _TOOLSETS.items() if (everything or toolset in chosen) and toolset not in disabled
    )


def _chosen_at_start(platform: str) -> Sequence[str]:
    names = os.environ.get("HERMES_TUI_TOOLSETS", "") if platform == "tui" else ""
    for word, following in zip(sys.argv, [*sys.argv[1:], ""], strict=True):
        if platform == "cli" and (option := re.fullmatch(r"(?:-t|--toolsets)=?([\w,*-]*)", word)):
            names = option[1] or following
    return names.replace(",", " ").split()


def _setting(config: Any, *keys: str) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, Mapping) else None
    return config
