"""`brain`: index, search, serve and add to the operator's notes."""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...execution.home import data_folder, hermes_home
from ...planner.errors import PlannerError, Refusal, RequestError
from ..output import add_json_option, many_lines, one_line, print_json

if TYPE_CHECKING:
    from ...execution.brain.ingest import Inbox, Ingested
    from ...execution.brain.vault import Vault
    from ...policy.settings import Settings

PORTS = {"read": 8771, "ingest": 8772}
MAX_HITS = 100
_REMOTE_WAIT_S = 15


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def action(name: str, summary: str, act: Any) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        added.set_defaults(act=act)
        add_json_option(added)
        return added

    action("index", "bring the index up to date", _index)
    search = action("search", "show the best passages for a query", _search)
    search.add_argument("query", nargs="+", metavar="QUERY", help="words, #tags, and [[links]] to find who links there")
    search.add_argument("--limit", type=int, default=10, metavar="N", help="how many notes to show (default: 10)")
    serve = action("serve", "run the read API, or the ingestion API", _serve)
    serve.add_argument("--ingest", action="store_true", help="run the API that adds notes")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    serve.add_argument("--port", type=int, help="default: {read}, or {ingest} with --ingest".format(**PORTS))
    ingest = action("ingest", "add Markdown or text files to the vault's inbox", _ingest)
    ingest.add_argument("files", nargs="+", metavar="FILE")


def run(options: argparse.Namespace) -> int:
    from ...execution.config import load_settings

    home = hermes_home()
    return int(options.act(options, home, load_settings(data_folder(home))))


def _vault(home: Path, settings: "Settings") -> "Vault":
    from ...execution.brain.location import locate

    if settings.brain.url and not settings.brain.vault:
        raise PlannerError(f"the vault is behind {settings.brain.url}; run this command on that host")
    return locate(home, settings.brain)


def _bring_up_to_date(vault: "Vault") -> dict[str, Any]:
    from ...execution.brain.refresh import index_now

    return index_now(vault, _progress())


def _progress() -> Callable[[dict[str, Any]], None]:
    """It goes to standard error: one line that is rewritten in a terminal, a line a second elsewhere."""
    shown_at = 0.0

    def show(event: dict[str, Any]) -> None:
        nonlocal shown_at
        if "waiting" in event:
            print("Waiting for another indexer to finish", file=sys.stderr)
        elif event["done"] < event["total"] or shown_at:
            rewrites = sys.stderr.isatty() and event["done"] < event["total"]
            if rewrites or event["done"] == event["total"] or time.monotonic() - shown_at > 1:
                shown_at = time.monotonic()
                print(
                    "Indexing: {done:,} of {total:,}".format(**event), end="\r" if rewrites else "\n", file=sys.stderr
                )

    return show


def _index(options: argparse.Namespace, home: Path, settings: "Settings") -> int:
    result = _bring_up_to_date(_vault(home, settings))
    if options.json:
        print_json(result)
        return 0
    for skipped in result["skipped"]:
        print(one_line("Skipped {path}: {reason}".format(**skipped)))
    print("Notes indexed: {notes:,} ({added:,} added, {updated:,} updated, {removed:,} removed)".format(**result))
    return 0


def _search(options: argparse.Namespace, home: Path, settings: "Settings") -> int:
    from ...execution.brain import lookup, remote, wire, words
    from ...execution.brain.refresh import is_due
    from ...execution.read.protocol import Skip

    if not 1 <= options.limit <= MAX_HITS:
        raise PlannerError(f"--limit must be from 1 to {MAX_HITS}")
    question = {"query": " ".join(options.query)[: words.MAX_QUERY_CHARS], "limit": options.limit}
    try:
        if url := settings.brain.url:
            hits = wire.hits(remote.ask(home, url, "search", question, _REMOTE_WAIT_S))
        else:
            vault = _vault(home, settings)
            if is_due(vault, eager=True):
                _bring_up_to_date(vault)
            hits = lookup.search(vault, question, lambda: False)
    except Skip as skip:
        remedy = "check `brain serve` there" if url else f"try again, and if it lasts delete {vault.index_file}"
        raise PlannerError(f"{skip}; {remedy}") from None
    if options.json:
        print_json(hits)
        return 0
    for hit in hits:
        for passage in hit["passages"] or [{"heading": "", "text": ""}]:
            print(one_line(" > ".join(filter(None, [hit["path"], passage["heading"]]))))
            print("    " + many_lines(passage["text"] or "(empty)").replace("\n", "\n    "), end="\n\n")
    if not hits:
        print("No note matches.")
    return 0


def _serve(options: argparse.Namespace, home: Path, settings: "Settings") -> int:
    from ...execution.brain import listening, tokens
    from ...execution.read.confine import available_confinement
    from ...execution.read.process import bare_command, bare_environment

    purpose: tokens.Purpose = "ingest" if options.ingest else "read"
    vault, must_confine = _vault(home, settings), not settings.allow_unconfined_reads
    if purpose == "read" and must_confine and (problem := available_confinement().problem):
        raise Refusal(f"the read API cannot be confined: {problem}; `allow_unconfined_reads = true` runs it anyway")
    listener, url = listening.listen(options.host, PORTS[purpose] if options.port is None else options.port)
    token, file = listening.token_for(home, purpose), tokens.file_of(home, purpose)
    greeting = f"The {'ingestion' if options.ingest else 'read'} API is at {url}, with the token in {one_line(file)}"
    if options.json:
        greeting = json.dumps({"url": url, "token_file": str(file)})
    _bring_up_to_date(vault)
    if options.ingest:
        from ...execution.brain import ingest, ingest_api

        print(greeting, flush=True)
        ingest_api.serve(listener, token, ingest.Inbox(home, vault, settings.brain.inbox))
        return 0
    # The same process starts afresh: with one thread, as confinement needs, and without Hermes's keys.
    listener.set_inheritable(True)
    setup = {"home": str(home), "vault": vars(vault), "listener": listener.fileno(), "must_confine": must_confine}
    command = bare_command("hermes_planner.execution.brain.read_api:main", **setup, greeting=greeting)
    return os.execve(command[0], command, bare_environment())


def _ingest(options: argparse.Namespace, home: Path, settings: "Settings") -> int:
    """A file that is not acceptable is named, and the others are still added."""
    from ...execution.brain.ingest import Inbox

    inbox = Inbox(home, _vault(home, settings), settings.brain.inbox)
    inbox.catch_up(_progress())
    results: list[dict[str, Any]] = []
    for file in options.files:
        try:
            results.append({"file": file, **_ingest_file(inbox, file)})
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


def _ingest_file(inbox: "Inbox", file: str) -> "Ingested":
    from ...execution.brain.vault import MAX_NOTE_BYTES, SUFFIXES
    from ...execution.read.protocol import Skip
    from ...execution.read.text import read_text
    from ...policy.scope import Scope

    real = os.path.realpath(file)
    if refusal := Scope().exclusion(real):
        raise RequestError(f"it {refusal}, so it is not added")
    try:
        text = read_text(real, MAX_NOTE_BYTES).content
    except Skip as skip:
        raise RequestError(f"{skip}; give a UTF-8 file of Markdown or text") from None
    if not file.lower().endswith(SUFFIXES) and Path(file).suffix:
        raise RequestError(f"not Markdown or text; if it is, rename it to end in {' or '.join(SUFFIXES)}")
    return inbox.add(os.path.basename(file), text, "operator", "the operator ran `brain ingest`")
