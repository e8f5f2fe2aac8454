"""The one table of what we use of Hermes that it does not publish, and that any release may move.

`doctor` and `status` look each name up, and name the feature that a missing one turns off.
"""

from importlib import import_module
from typing import Any, NamedTuple

from ...planner.errors import PlannerError


class Missing(PlannerError):
    """This release of Hermes lacks a name of the table."""


class Private(NamedTuple):
    feature: str
    """What is off without it."""
    name: str
    modules: tuple[str, ...]
    """Where it is in 0.19.0 and then, if it has moved, in 0.22.2."""

    def get(self) -> Any:
        """Raises `Missing` if it is in none of its modules."""
        for module in self.modules:
            try:
                return getattr(import_module(module), self.name)
            except (ImportError, AttributeError):
                continue
        raise Missing(f"{self.feature}: off, since this Hermes has no {self.modules[-1]}.{self.name}")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.get()(*arguments, **keywords)


TABLE: list[Private] = []


def _private(feature: str, name: str, *modules: str) -> Private:
    TABLE.append(Private(feature, name, modules))
    return TABLE[-1]


_COMMANDS = "commands in routines and approved tasks"
detect_dangerous = _private(_COMMANDS, "detect_dangerous_command", "tools.approval")
detect_hardline = _private(_COMMANDS, "detect_hardline_command", "tools.approval")
match_deny_rule = _private(_COMMANDS, "_match_user_deny_rule", "tools.approval")
is_cron_silence = _private("routines' silent answers", "_is_cron_silence_response", "cron.scheduler")


def internal(module: str, name: str) -> Any:
    """None if it is no longer there."""
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None
