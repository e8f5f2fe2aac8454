"""Tells the changes that a trigger's own orders made from those that came from outside."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from typing import Literal

from ...execution.write.records import Action
from ...execution.write.undo.journal import JournalEntry
from .files import FoundFile
from .store import SeenFile

Author = Literal["order", "outside", "unknown"]
# A file's times come from a clock that lags by a few milliseconds.
_SLACK_S = 0.05


def author_of(
    path: str,
    found: FoundFile,
    actions: Iterable[Action],
    moved: Collection[SeenFile],
    given_to: Callable[[str], Collection[str]],
    entry_of: Callable[[str], JournalEntry | None],
) -> Author:
    """An order's actions say when it wrote and, for an edit or a confined command, also where.

    Any other command is taken to have written the files that it names, that its order was started for, or that were
    only renamed. `moved` are those that are gone from their places.
    """
    author: Author = "outside"
    for action in actions:
        began = (action.decided or action.created) - _SLACK_S
        if not (action.finished and began <= found.touched <= action.finished):
            continue
        if action.preview.targets and action.call.tool != "terminal":
            if os.path.realpath(path) in [target.real for target in action.preview.targets]:
                return "order"
        elif action.is_covered and (entry := entry_of(action.id)) and entry.after is not None:
            if os.path.realpath(path) in entry.paths:
                return "order"
        elif found.seen in moved or path in given_to(action.owner) or _names(action, os.path.basename(path)):
            return "order"
        elif found.modified >= began:  # An older one was moved here whole, as an upload is.
            author = "unknown"
    return author


def _names(action: Action, name: str) -> bool:
    whole = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])")
    return any(whole.search(str(value)) for value in action.call.arguments.values())
