"""Asks Hermes what a session may do."""

import os
import re
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..host import Host
from ..storage.home import hermes_home
from . import internals
from .config_file import live_config, read_config_or_nothing, value_at
from .own_words import own_words

MAX_BRIEFING_CHARS = 100_000
# Hermes takes a file for binary if more than this share of its start is control characters.
_MAX_CONTROL_SHARE = 0.3
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_MAX_LINE_CHARS = 2_000
_MAX_READ_CHARS = 100_000


def current_home() -> str:
    """The home of the running Hermes. One process can serve several profiles, so ask on each turn."""
    from hermes_constants import get_hermes_home

    return str(get_hermes_home())


def install_trees() -> tuple[str, ...]:
    spec = find_spec("hermes_constants")
    return (os.path.dirname(spec.origin),) if spec and spec.origin else ()


def operator_host() -> Host:
    """The host for a command. Where Hermes is installed, its rules for files hold there too."""
    config = read_config_or_nothing(hermes_home())
    host = host_with_skills(config, hermes_home())
    return _with_file_rules(host, config) if install_trees() else host


def host_with_skills(config: Mapping[str, Any], home: Path) -> Host:
    """A host with what the config alone tells: the skills, the time zone and the limit on a briefing."""
    host = Host(own_words=own_words, timezone=_timezone(config), briefing_limit=context_limit(config))
    return _with_skills(host, config, home, "cli")


def session_host(platform: str, tools: frozenset[str] | None, withheld: str | None) -> Host:
    """The host for a live turn. Call it in the turn's context, which holds its directory and profile."""
    from agent.runtime_cwd import resolve_agent_cwd

    config = live_config()
    if tools is None:
        withheld = withheld or "the session's tools could not be learned from this Hermes"
    if (backend := terminal_backend(config)) != "local":
        withheld = f"the {backend} backend's files are not this machine's"
    if codex_runtime_key(config.get("model")):
        withheld = "the codex_app_server runtime sends no briefing to the model"
    host = Host(
        cwd=str(resolve_agent_cwd()),
        tools=tools,
        withheld=withheld,
        briefing_limit=context_limit(config),
        timezone=_timezone(config),
    )
    return _with_file_rules(_with_skills(host, config, Path(current_home()), platform), config)


def terminal_backend(config: Mapping[str, Any]) -> str:
    """Where the agent's shell and file tools run."""
    return str(os.environ.get("TERMINAL_ENV") or value_at(config, "terminal.backend") or "local")


def codex_runtime_key(section: object) -> str | None:
    """The key, in the config's `model` or `delegation`, that hands whole turns to Codex's own program."""
    keys = ("openai_runtime", "api_mode")
    return next((key for key in keys if str(value_at(section, key)).strip().lower() == "codex_app_server"), None)


def is_background_review() -> bool:
    with suppress(internals.Missing):
        if internals.write_origin() == "background_review":
            return True
    return threading.current_thread().name == "bg-review"


def is_at_the_classic_prompt() -> bool:
    """Whether Hermes's prompt is up on a terminal. With `-q` or `-z`, and in a gateway, it never is."""
    library = sys.modules.get("prompt_toolkit.application")
    return bool(library and library.get_app_or_none()) and os.isatty(0)


def _with_file_rules(host: Host, config: Mapping[str, Any]) -> Host:
    from agent.file_safety import get_read_block_error
    from agent.redact import redact_sensitive_text
    from hermes_constants import get_subprocess_home

    line_chars = _positive(value_at(config, "tool_output.max_line_length")) or _MAX_LINE_CHARS
    read_chars = _positive(config.get("file_read_max_chars")) or _MAX_READ_CHARS

    def refusal(path: str) -> str | None:
        try:
            is_binary = internals.has_binary_extension(path)
        except internals.Missing as error:
            return str(error)
        # Of a notebook, it gives the text of the cells.
        if (is_binary or path.lower().endswith(".ipynb")) and not os.path.isdir(path):
            return "Hermes does not show such a file as it stands"
        return "Hermes refuses to read it" if get_read_block_error(path) else None

    def as_shown(text: str) -> str:
        if len(_CONTROL.findall(head := text[:1_000])) > _MAX_CONTROL_SHARE * len(head):
            return ""
        cut = "\n".join(line[:line_chars] for line in text[:read_chars].split("\n"))
        return str(redact_sensitive_text(cut, file_read=True))

    tilde = get_subprocess_home() or host.tilde
    return replace(
        host, tilde=tilde, install_trees=install_trees(), refusal=refusal, redact=as_shown, own_words=own_words
    )


def _with_skills(host: Host, config: Mapping[str, Any], home: Path, platform: str) -> Host:
    def listed(key: str) -> list[str]:
        value = value_at(config, f"skills.{key}")
        return [str(item).strip() for item in (value if isinstance(value, list) else [value]) if item]

    folders = (str(home / os.path.expanduser(os.path.expandvars(folder))) for folder in listed("external_dirs"))
    disabled = frozenset([*listed("disabled"), *listed(f"platform_disabled.{platform}")])
    return replace(host, skill_folders=tuple(folders), disabled_skills=disabled)


def _timezone(config: Mapping[str, Any]) -> str:
    return os.environ.get("HERMES_TIMEZONE", "").strip() or str(config.get("timezone") or "").strip()


def context_limit(config: Mapping[str, Any]) -> int:
    """The most characters that a hook may add. Of a longer text, Hermes gives the model only the two ends."""
    limit = _positive(value_at(config, "hooks.output_spill.max_chars"))
    return min(limit, MAX_BRIEFING_CHARS) if limit else Host.briefing_limit


def _positive(setting: Any) -> int:
    """A setting as a positive whole number, or 0 if it is none."""
    try:
        return max(int(setting), 0)
    except (TypeError, ValueError, OverflowError):
        return 0
