"""Reaches the parts of Hermes that it does not publish, and that a later release may move."""

from importlib import import_module
from typing import Any


def internal(module: str, name: str) -> Any:
    """None if it is no longer there."""
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None
