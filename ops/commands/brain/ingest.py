"""`brain ingest`. A file that is not acceptable is named, and the others are still added."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from ....execution.files.text import read_text
from ....execution.notes.ingest import Inbox, Ingested
from ....execution.notes.location import locate
from ....execution.notes.text.paths import SUFFIXES, has_note_suffix
from ....execution.notes.vault import MAX_NOTE_BYTES
from ....execution.sandbox.protocol import Skip
from ....planner.errors import RequestError
from ....policy.authority.scope import credential_refusal
from ....policy.settings.config import Settings
from ...terminal.output import one_line, print_json
from .index import indexing_progress


def run(options: argparse.Namespace, home: Path, settings: Settings) -> int:
    inbox = Inbox(home, locate(home, settings.brain), settings.brain.inbox)
    with indexing_progress() as progress:
        inbox.catch_up(progress)
    results: list[dict[str, Any]] = []
    for file in options.files:
        try:
            results.append({"file": file, **_add(inbox, file)})
        except RequestError as error:
            results.append({"file": file, "error": str(error)})
            print(one_line(f"{file}: {error}"), file=sys.stderr)
    accepted = [result for result in results if "path" in result]
    indexed = inbox.index(result["path"] for result in accepted)
    for result in accepted:
        result["indexed"] = result["path"] in indexed
        if not options.json:
            what = "added as" if result["added"] else "is already there as"
            print(one_line(f"{result['file']} {what} {result['path']}{'' if result['indexed'] else ' (not indexed)'}"))
    if options.json:
        print_json(results)
    return 0 if accepted == results else 2


def _add(inbox: Inbox, file: str) -> Ingested:
    real = os.path.realpath(file)
    if refusal := credential_refusal(real):
        raise RequestError(f"it {refusal}, so it is not added")
    try:
        text = read_text(real, MAX_NOTE_BYTES).content
    except Skip as skip:
        raise RequestError(f"{skip}; give a UTF-8 file of Markdown or text") from None
    if Path(file).suffix and not has_note_suffix(file):
        raise RequestError(f"not Markdown or text; if it is, rename it to end in {' or '.join(SUFFIXES)}")
    return inbox.add(os.path.basename(file), text, "operator", "the operator ran `brain ingest`")
