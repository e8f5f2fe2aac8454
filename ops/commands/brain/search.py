"""`brain search`."""

import argparse
import sys
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....execution.notes import lookup
from ....execution.notes.api import remote, wire
from ....execution.notes.index.refresh import embed_now, index_now, is_due, vectors_are_due
from ....execution.notes.location import locate
from ....execution.notes.lookup import MAX_HITS, Excerpt, NoteHit
from ....execution.notes.meaning.files import LastEmbedding, Manifest, model_folder
from ....execution.notes.text.words import MAX_QUERY_CHARS, parse_query
from ....execution.notes.vault import Vault
from ....execution.sandbox.protocol import Skip
from ....planner.errors import PlannerError
from ....policy.settings.config import Settings
from ...terminal.output import many_lines, one_line, print_json
from .index import indexing_progress

# Common in pasted text. Elsewhere they are spelled out, since in a command they could mislead.
_PASTED = str.maketrans("\xa0\u202f\u3000", "   ", "\u200c\u200d")
_REMOTE_WAIT_S = 15


def run(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    if not 1 <= options.limit <= MAX_HITS:
        raise PlannerError(f"--limit must be from 1 to {MAX_HITS}")
    question = {"query": " ".join(options.query)[:MAX_QUERY_CHARS], "limit": options.limit}
    url = settings.brain.url
    hits = _search_remote(home, url, question) if url else _search_here(home, settings, question)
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


def _search_here(home: Path, settings: Settings, question: Mapping[str, Any]) -> list[NoteHit]:
    vault = locate(home, settings.brain)
    if is_due(vault, eager=True):
        with indexing_progress() as progress:
            index_now(vault, progress)
    if Manifest.load(model_folder(vault)):
        question = {**question, **_meaning_of(vault, question["query"])}
    try:
        return lookup.search(vault, question, out_of_time=lambda: False)
    except Skip as skip:
        raise PlannerError(f"{skip}; try again, and if it lasts delete {vault.index_file}") from None


def _meaning_of(vault: Vault, query: str) -> dict[str, Any]:
    """Whatever is wrong with the model, words still answer."""
    from ....execution.notes.meaning.asking import by_meaning
    from ....execution.notes.meaning.client import STUCK_S, close_embedder

    with suppress(PlannerError), indexing_progress("Embedding") as progress:  # `status` reports it.
        if vectors_are_due(vault):
            embed_now(vault, progress, wait=False)
    try:
        meaning = by_meaning(vault, query, "", False, STUCK_S)
    finally:
        close_embedder(vault.index_folder)
    last = LastEmbedding.load(vault)
    if not meaning and parse_query(query).terms and last and (last.notes or last.error):
        print("The model did not answer, so this is by words alone; run `brain index --semantic`", file=sys.stderr)
    return meaning


def _search_remote(home: Path, url: str, question: Mapping[str, Any]) -> list[NoteHit]:
    try:
        return wire.hits(remote.ask(home, url, "search", question, _REMOTE_WAIT_S))
    except Skip as skip:
        raise PlannerError(f"{skip}; check `brain serve` there") from None
