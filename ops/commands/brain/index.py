"""`brain index`, and the progress that every action shows while it waits for the indexer."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

from ....execution.notes.index.refresh import index_now
from ....execution.notes.location import locate
from ....policy.settings.config import Settings
from ...terminal.output import one_line, print_json


def run(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    result = index_now(locate(home, settings.brain), Progress())
    if options.json:
        print_json(result)
        return 0
    for skipped in result["skipped"]:
        print(one_line("Skipped {path}: {reason}".format(**skipped)))
    print("Notes indexed: {notes:,} ({added:,} added, {updated:,} updated, {removed:,} removed)".format(**result))
    return 0


class Progress:
    """It goes to standard error: one line that is rewritten in a terminal, a line a second elsewhere."""

    def __init__(self) -> None:
        self._shown_at = 0.0

    def __call__(self, event: dict[str, Any]) -> None:
        if "waiting" in event:
            print("Waiting for another indexer to finish", file=sys.stderr)
        elif event["done"] == event["total"]:
            if self._shown_at:  # A run of one batch shows nothing.
                self._show(event)
        elif sys.stderr.isatty():
            self._show(event, end="\r")
        elif time.monotonic() - self._shown_at > 1:
            self._show(event)

    def _show(self, event: dict[str, Any], end: str = "\n") -> None:
        self._shown_at = time.monotonic()
        print("Indexing: {done:,} of {total:,}".format(**event), end=end, file=sys.stderr)
