"""`brain search`."""

import argparse
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....execution.notes import lookup
from ....execution.notes.api import remote, wire
from ....execution.notes.index.refresh import index_now, is_due
from ....execution.notes.location import locate
from ....execution.notes.lookup import MAX_HITS, Excerpt, NoteHit
from ....execution.notes.text.words import MAX_QUERY_CHARS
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
    hits = _search_remote(home, url, question) if url else _search_here(locate(home, settings.brain), question)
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


def _search_here(vault: Vault, question: Mapping[str, Any]) -> list[NoteHit]:
    if is_due(vault, eager=True):
        with indexing_progress() as progress:
            index_now(vault, progress)
    try:
        return lookup.search(vault, question, out_of_time=lambda: False)
    except Skip as skip:
        raise PlannerError(f"{skip}; try again, and if it lasts delete {vault.index_file}") from None


def _search_remote(home: Path, url: str, question: Mapping[str, Any]) -> list[NoteHit]:
    try:
        return wire.hits(remote.ask(home, url, "search", question, _REMOTE_WAIT_S))
    except Skip as skip:
        raise PlannerError(f"{skip}; check `brain serve` there") from None
