"""`brain index`, and the progress that every action shows while it waits for the indexer."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ....execution.notes.index.refresh import index_now
from ....execution.notes.location import locate
from ....policy.settings.config import Settings
from ...terminal.output import one_line, print_json
from ...terminal.progress import progress_bar


def run(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    with indexing_progress() as progress:
        result = index_now(locate(home, settings.brain), progress)
    if options.json:
        print_json(result)
        return 0
    for skipped in result["skipped"]:
        print(one_line("Skipped {path}: {reason}".format(**skipped)))
    print("Notes indexed: {notes:,} ({added:,} added, {updated:,} updated, {removed:,} removed)".format(**result))
    return 0


@contextmanager
def indexing_progress() -> Iterator[Callable[[dict[str, Any]], None]]:
    """It goes to standard error: a bar in a terminal, a line a second elsewhere."""
    printed_at = 0.0

    def report(event: dict[str, Any]) -> None:
        nonlocal printed_at
        if "waiting" in event:
            print("Waiting for another indexer to finish", file=sys.stderr)
            return
        done, total = event["done"], event["total"]
        label = f"Indexing: {done:,} of {total:,}"
        if done < total:  # A run of one batch shows nothing.
            show(done / total, label)
        if not sys.stderr.isatty() and (printed_at if done == total else time.monotonic() - printed_at > 1):
            printed_at = time.monotonic()
            print(label, file=sys.stderr)

    with progress_bar() as show:
        yield report
