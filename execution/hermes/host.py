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

MAX_BRIEFING_CHARS = 100_000
_FILE_TOOLS = frozenset({"read_file", "search_files"})
_READ_TOOLS = _FILE_TOOLS | {"session_search"}
# What each toolset brings of the tools that the layer stands in for.
_TOOLSETS = {
    **dict.fromkeys(("file", "file_tools", "debugging"), _FILE_TOOLS),
    **dict.fromkeys(("all", "*"), _READ_TOOLS),
    "session_search": frozenset({"session_search"}),
}
_TUI_PLATFORMS = ("tui", "desktop")


def current_home() -> str:
    """One process can serve several profiles, so ask on each turn."""
    from hermes_constants import get_hermes_home

    return str(get_hermes_home())


def install_trees() -> tuple[str, ...]:
    spec = find_spec("hermes_constants")
    return (os.path.dirname(spec.origin),) if spec and spec.origin else ()


def operator_host() -> Host:
    """For a command. Where Hermes is installed, its rules for files hold there too."""
    host = Host(own_words=own_words, timezone=_timezone({}))
    return _with_file_rules(host) if install_trees() else host


def session_host(platform: str, seen_tools: frozenset[str] | None, withheld: str | None) -> Host:
    """For a live turn. Call it in the turn's context, which holds its directory and profile."""
    from agent.runtime_cwd import resolve_agent_cwd
    from hermes_cli.config import load_config_readonly

    config = load_config_readonly()
    if (backend := terminal_backend(config)) != "local":
        withheld = f"the {backend} backend's files are not this machine's"
    if codex_runtime_key(config.get("model")):
        withheld = "the codex_app_server runtime sends no briefing to the model"
    host = Host(
        cwd=str(resolve_agent_cwd()),
        tools=_configured_tools(config, platform) if seen_tools is None else seen_tools,
        withheld=withheld,
        briefing_limit=context_limit(config),
        timezone=_timezone(config),
    )
    return _with_file_rules(host)


def terminal_backend(config: Mapping[str, Any]) -> str:
    """Where the agent's shell and file tools run."""
    return str(os.environ.get("TERMINAL_ENV") or _setting(config, "terminal", "backend") or "local")


def codex_runtime_key(section: object) -> str | None:
    """The key, in the config's `model` or `delegation`, that hands whole turns to Codex's own program."""
    keys = ("openai_runtime", "api_mode")
    return next((key for key in keys if str(_setting(section, key)).strip().lower() == "codex_app_server"), None)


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


def _timezone(config: Mapping[str, Any]) -> str:
    return os.environ.get("HERMES_TIMEZONE", "").strip() or str(config.get("timezone") or "").strip()


def context_limit(config: Mapping[str, Any]) -> int:
    """Of a longer context, Hermes gives the model only the two ends."""
    try:
        limit = int(_setting(config, "hooks", "output_spill", "max_chars"))
    except (TypeError, ValueError):
        limit = 0
    return min(limit, MAX_BRIEFING_CHARS) if limit > 0 else Host.briefing_limit


def _configured_tools(config: Mapping[str, Any], platform: str) -> frozenset[str]:
    """A cautious guess, for a session's first turn. An unknown toolset counts as bringing nothing."""
    configured = _setting(config, "platform_toolsets", "cli" if platform in _TUI_PLATFORMS else platform)
    chosen = _chosen_at_start(platform) or (configured if isinstance(configured, list) else [f"hermes-{platform}"])
    disabled = _setting(config, "agent", "disabled_toolsets") or ()
    brought = _READ_TOOLS if any(map(_is_bundle, chosen)) else _tools_of(chosen)
    return brought - _tools_of(disabled)  # Disabling a bundle leaves these tools alone.


def _is_bundle(toolset: object) -> bool:
    return toolset == "coding" or (str(toolset).startswith("hermes-") and toolset != "hermes-webhook")


def _tools_of(toolsets: Sequence[object]) -> frozenset[str]:
    return frozenset(tool for name in toolsets for tool in _TOOLSETS.get(str(name), ()))


def _chosen_at_start(platform: str) -> Sequence[str]:
    names = os.environ.get("HERMES_TUI_TOOLSETS", "") if platform in _TUI_PLATFORMS else ""
    for word, following in zip(sys.argv, [*sys.argv[1:], ""], strict=True):
        if platform == "cli" and (option := re.fullmatch(r"(?:-t|--toolsets)=?([\w,*-]*)", word)):
            names = option[1] or following
    return names.replace(",", " ").split()


def _setting(config: Any, *keys: str) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, Mapping) else None
    return config
