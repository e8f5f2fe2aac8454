"""The folders of Hermes's home that have a reader of their own."""

import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..evidence.situation import Situation


@cache
def only(folder: str) -> Callable[["Situation"], list[str]]:
    """A reader's `sources`: this one folder of Hermes's home."""

    def sources(situation: "Situation") -> list[str]:
        real = os.path.realpath(situation.home / folder)
        return [real] if os.path.isdir(real) and not situation.scope.is_too_wide(real) else []

    return sources


def inside_hermes(path: str, folder: str) -> str | None:
    """What is left of a path below that folder of Hermes's home, by its spelling alone."""
    for home in filter(None, [".hermes", os.environ.get("HERMES_HOME", "").rstrip("/")]):
        if rest := path.partition(f"{home}/{folder}/")[2]:
            return rest
    return None
