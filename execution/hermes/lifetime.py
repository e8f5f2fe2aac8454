"""Lets our hooks live inside Hermes: they outlast a reload of its plugins, and their failures stay their own."""

import logging
import sys
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any, TypeVar

FAILURES = (Exception, SystemExit)
"""Hermes itself lets SystemExit through."""
_Kept = TypeVar("_Kept")


def lasting(name: str, create: Callable[[], _Kept]) -> _Kept:
    """The process's one object of this name. A reload can evict this package, so it has a module of its own."""
    slot: dict[str, _Kept] = vars(sys.modules.setdefault(name, ModuleType(name)))
    return slot["kept"] if "kept" in slot else slot.setdefault("kept", create())


def harmless(hook: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a hook so that it logs any failure and goes on."""

    @wraps(hook)
    def guarded(**arguments: Any) -> Any:
        try:
            return hook(**arguments)
        except FAILURES as error:
            logging.getLogger("hermes_planner").warning("planner: %s failed: %r", hook.__name__, error)
            return None

    return guarded
