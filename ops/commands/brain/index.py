"""`brain index`, and the progress that every action shows while it waits for the indexer."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ....execution.notes.index.refresh import embed_now, index_now, vectors_are_due
from ....execution.notes.location import locate
from ....execution.notes.meaning.files import Manifest, model_folder
from ....execution.notes.vault import Vault
from ....planner.errors import PlannerError
from ....policy.settings.config import Settings
from ...terminal.output import one_line, print_json
from ...terminal.progress import progress_bar


def run(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    if options.model is not None and not options.semantic:
        raise PlannerError("--model goes with --semantic; add that")
    vault = locate(home, settings.brain)
    with indexing_progress() as progress:
        result = index_now(vault, progress)
    if options.semantic is not None:
        _switch(vault, options.semantic, options.model)
    if model := Manifest.load(model_folder(vault)):
        result |= {"model": model.name, "embedded": 0}
        if vectors_are_due(vault, eager=True):
            with indexing_progress("Embedding") as progress:
                result["embedded"] = embed_now(vault, progress)["embedded"]
    if options.json:
        print_json(result)
        return 0
    for skipped in result["skipped"]:
        print(one_line("Skipped {path}: {reason}".format(**skipped)))
    print("Notes indexed: {notes:,} ({added:,} added, {updated:,} updated, {removed:,} removed)".format(**result))
    if model:
        print(one_line("Notes embedded: {embedded:,} new or changed, with {model}".format(**result)))
    return 0


def _switch(vault: Vault, is_on: bool, name: str | None) -> None:
    """A model that is there and works is kept, unless another is named."""
    from ....execution.notes.meaning import preparing

    model = Manifest.load(model_folder(vault))
    if not is_on:
        preparing.remove(vault)
    elif name is not None or not model or not preparing.is_sound(vault, model):
        name = name if name is not None else model.name if model else preparing.DEFAULT_MODEL
        size = ", a download of 480 MB the first time" * (name == preparing.DEFAULT_MODEL)
        print(one_line(f"Preparing {name}{size}"), file=sys.stderr)
        preparing.prepare(vault, name)


@contextmanager
def indexing_progress(doing: str = "Indexing") -> Iterator[Callable[[dict[str, Any]], None]]:
    """It goes to standard error: a bar in a terminal, a line a second elsewhere."""
    printed_at = 0.0

    def report(event: dict[str, Any]) -> None:
        nonlocal printed_at
        if "waiting" in event:
            print("Waiting for another indexer to finish", file=sys.stderr)
            return
        done, total = event["done"], event["total"]
        label = f"{doing}: {done:,} of {total:,}"
        if done < total:  # A run of one batch shows nothing.
            show(done / total, label)
        if not sys.stderr.isatty() and (printed_at if done == total else time.monotonic() - printed_at > 1):
            printed_at = time.monotonic()
            print(label, file=sys.stderr)

    with progress_bar() as show:
        yield report
