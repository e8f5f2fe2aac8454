"""Hermes's own settings that make calls cheaper. Each is offered only where the installed release has it."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from . import internals
from .config_file import list_at, read_config_or_nothing, value_at

PRUNING = "compression.proactive_prune_tokens"
# The toolsets that need no key, so are always sent, with their tool and the least size of its schema that was measured.
_TOOLSETS = {"delegation": ("delegate_task", 4_600), "code_execution": ("execute_code", 2_400)}
# Later releases keep these behind `tool_call`, where they cost next to nothing.
_TOOLSETS_BEFORE_PRUNING = {"session_search": ("session_search", 5_900), "todo": ("todo", 1_300)}


class Change(NamedTuple):
    key: str
    value: Sequence[str]
    names: Sequence[str]
    """What it turns off."""
    chars: int
    """What that takes out of each call."""


def can_start_pruning(home: Path) -> bool:
    return _default(PRUNING) == 0 and not value_at(read_config_or_nothing(home), PRUNING)


def without_skills(home: Path, platform: str, idle: Mapping[str, int]) -> Change | None:
    """The change that hides idle skills on a messenger. `idle` gives each one's characters in the index."""
    config, key = read_config_or_nothing(home), f"skills.platform_disabled.{platform}"
    names = sorted(set(idle).difference(already := list_at(config, key), list_at(config, "skills.disabled")))
    if not names or platform in ("cli", "tui") or _default("skills") is None:
        return None
    return Change(key, [*already, *names], names, sum(idle[name] for name in names))


def without_toolsets(home: Path, platform: str, used: Collection[str]) -> Change | None:
    try:
        enabled = internals.platform_toolsets(read_config_or_nothing(home), platform, include_default_mcp_servers=False)
    except internals.Missing:
        return None
    known = _TOOLSETS | (_TOOLSETS_BEFORE_PRUNING if _default(PRUNING) is None else {})
    names = [name for name, (tool, _) in known.items() if name in enabled and tool not in used]
    chars = sum(known[name][1] for name in names)
    return Change(f"platform_toolsets.{platform}", sorted(set(enabled) - set(names)), names, chars) if names else None


def _default(key: str) -> object:
    """Hermes's default for a setting. None if this Hermes lacks the setting, and without Hermes."""
    try:
        from hermes_cli.config import DEFAULT_CONFIG
    except ImportError:
        return None
    return value_at(DEFAULT_CONFIG, key)
