"""`brain index` and `brain search`, and the progress that every action shows while it waits for the indexer."""

import argparse
import sys
import textwrap
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from ....execution.notes import lookup
from ....execution.notes.api import remote, wire
from ....execution.notes.index.runs import OnEvent, embed_now, index_now, is_due, vectors_are_due
from ....execution.notes.location import locate
from ....execution.notes.lookup import MAX_HITS, Excerpt, NoteHit, Question
from ....execution.notes.meaning import preparing
from ....execution.notes.meaning.files import Manifest
from ....execution.notes.text.words import MAX_QUERY_CHARS, parse_query
from ....execution.notes.vault import LastRun, Vault
from ....execution.sandbox.protocol import Skip
from ....planner.errors import PlannerError
from ....policy.settings.config import Settings
from ...terminal.output import many_lines, one_line, print_json, progress_bar

# Common in pasted text. Elsewhere they are spelled out, since in a command they could mislead.
_PASTED = str.maketrans("\xa0\u202f\u3000", "   ", "\u200c\u200d")
_REMOTE_WAIT_S = 15


def index(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    if options.model is not None and not options.semantic:
        raise PlannerError("--model goes with --semantic; add that")
    vault = locate(home, settings.brain)
    with indexing_progress() as progress:
        result = index_now(vault, progress)
    if options.semantic:
        preparing.switch_on(vault, options.model, lambda line: print(one_line(line), file=sys.stderr))
    elif options.semantic is False:
        preparing.switch_off(vault)
    if model := Manifest.load(vault.model_folder):
        result |= {"model": model.name, "embedded": 0}
        if vectors_are_due(vault, eager=True):
            with indexing_progress("Embedding") as progress:
                result["embedded"] = embed_now(vault, progress)
    if options.json:
        print_json(result)
        return 0
    for skipped in result["skipped"]:
        print(one_line("Skipped {path}: {reason}".format(**skipped)))
    print("Notes indexed: {notes:,} ({added:,} added, {updated:,} updated, {removed:,} removed)".format(**result))
    if model:
        print(one_line("Notes embedded: {embedded:,} new or changed, with {model}".format(**result)))
    return 0


@contextmanager
def indexing_progress(doing: str = "Indexing") -> Iterator[OnEvent]:
    """Shows how far a run has got, on standard error: a bar in a terminal, a line a second elsewhere."""
    printed_at, bar = 0.0, ExitStack()
    show = cache(lambda: bar.enter_context(progress_bar()))  # Loading the bar takes longer than most runs do.

    def report(event: Mapping[str, int]) -> None:
        nonlocal printed_at
        if "waiting" in event:
            print("Waiting for another indexer to finish", file=sys.stderr)
            return
        done, total = event["done"], event["total"]
        label = f"{doing}: {done:,} of {total:,}"
        if sys.stderr.isatty():
            if done < total:  # A run of one batch shows nothing.
                show()(done / total, label)
        elif printed_at if done == total else time.monotonic() - printed_at > 1:
            printed_at = time.monotonic()
            print(label, file=sys.stderr)

    with bar:
        yield report


def search(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    if not 1 <= options.limit <= MAX_HITS:
        raise PlannerError(f"--limit must be from 1 to {MAX_HITS}")
    question: Question = {"query": " ".join(options.query)[:MAX_QUERY_CHARS], "limit": options.limit}
    url = settings.brain.url
    try:
        if url:
            hits = wire.hits(remote.ask(home, url, "search", question, _REMOTE_WAIT_S))
        else:
            hits = _search_here(vault := locate(home, settings.brain), question)
    except Skip as skip:
        remedy = "check `brain serve` there" if url else f"try again, and if it lasts delete {vault.index_file}"
        raise PlannerError(f"{skip}; {remedy}") from None
    if url and settings.brain.exclude:
        allows = locate(home, settings.brain).allows
        hits = [hit for hit in hits if allows(hit["path"])]
    if options.json:
        print_json(hits)
        return 0
    for hit in hits:
        for passage in hit["passages"] or [Excerpt(heading="", text="")]:
            print(one_line(" > ".join(filter(None, [hit["path"], passage["heading"]]))))
            print(textwrap.indent(many_lines(passage["text"].translate(_PASTED) or "(empty)"), "    "), end="\n\n")
    if not hits:
        print("No note matches.")
    return 0


def _search_here(vault: Vault, question: Question) -> list[NoteHit]:
    if is_due(vault, eager=True):
        with indexing_progress() as progress:
            index_now(vault, progress)
    if Manifest.load(vault.model_folder):
        question |= _meaning_of(vault, question["query"])
    return lookup.search(vault, question, out_of_time=lambda: False)


def _meaning_of(vault: Vault, query: str) -> Question:
    """Asks the model about a query. Whatever is wrong with the model, words still answer."""
    from ....execution.notes.meaning.client import STUCK_S, by_meaning, stop_worker

    with suppress(PlannerError), indexing_progress("Embedding") as progress:  # `status` reports it.
        if vectors_are_due(vault):
            embed_now(vault, progress, wait=False)
    try:
        meaning = by_meaning(vault, query, "", False, STUCK_S)
    finally:
        stop_worker(vault.index_folder)
    last = LastRun.load(vault, vault.vectors_folder)
    if not meaning and parse_query(query).terms and last and (last.notes or last.error):
        print("The model did not answer, so this is by words alone; run `brain index --semantic`", file=sys.stderr)
    return meaning
