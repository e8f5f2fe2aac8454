"""Tells the changes that a trigger's own orders made from those that came from outside."""

import os
from collections.abc import Collection, Iterable
from typing import Literal

from ...execution.write.records import Action
from .files import FoundFile

Author = Literal["order", "outside", "unknown"]
# A file's times come from a clock that lags by a few milliseconds.
_SLACK_S = 0.05


def author_of(path: str, found: FoundFile, actions: Iterable[Action], known_inodes: Collection[str]) -> Author:
    """Every write of an order passes the gate, so its actions say when it wrote, and for an edit also where."""
    author: Author = "outside"
    for action in actions:
        began = (action.decided or action.created) - _SLACK_S
        if not (action.finished and began <= found.touched <= action.finished + _SLACK_S):
            continue
        if action.preview.targets and action.call.tool != "terminal":
            if os.path.realpath(path) in [target.real for target in action.preview.targets]:
                return "order"
        elif found.inode in known_inodes or os.path.basename(path) in str(action.call.arguments):
            return "order"
        elif found.modified >= began:  # An older one was moved here whole, as an upload is.
            author = "unknown"
    return author
