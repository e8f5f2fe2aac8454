"""The Second Brain, as the layer sees it through the hook specs."""

import re
import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from ...planner.capabilities.builtin import NoteName, Query
from ...planner.errors import PlannerError
from ...planner.evidence import Evidence, Fact
from ...planner.language.note_names import name_key
from ...policy.secrets.redaction import redacted_head
from ...policy.settings.flags import PREFIX
from ..authority.state import is_paused
from ..evidence.history import as_sent
from ..plugins.hookspecs import EvidenceSource, ReceiptSink, hookimpl
from ..read.reader import Reader, Supplies
from ..receipts.entry import Entry
from ..sandbox.confine import confinement_obstacle
from ..sandbox.protocol import Skip
from ..storage.home import data_folder
from ..storage.recent import Recent
from ..storage.toml_files import load_settings
from ..turn import briefing
from ..turn.situation import Situation
from . import lookup
from .api import remote
from .index.refresh import Refresher
from .location import locate
from .text.words import MAX_QUERY_CHARS
from .vault import Vault

# Shares of the turn's time.
_NAMES_SHARE = 0.15
_WAITING_SHARE = 0.4
_MAX_WAIT_S = 5.0
_REST_AFTER_SILENCE_S = 30.0
_RECENT_TURNS = 20
_READ_NOTE = re.compile(r'^read_note \{"name": "([^"]*)"', re.MULTILINE)
_READERS = "hermes_planner.execution.notes.readers"
_refreshers: Recent[Refresher] = Recent(16)


@hookimpl
def read_capabilities() -> list[Reader]:
    return [
        Reader(
            name=name,
            arguments=arguments,
            function=f"{_READERS}:{name}",
            sources=_sources,
            obstacle=_obstacle,
            supply=partial(_supply, question),
        )
        for name, arguments, question in (("search_notes", Query, "search"), ("read_note", NoteName, "read"))
    ]


@hookimpl
def evidence_sources() -> list[EvidenceSource]:
    return [NotesSource()]


@hookimpl
def receipt_sinks(folder: Path) -> list[ReceiptSink]:
    """Only a live turn leaves a receipt, and sinks run off its thread. So `replay` never starts an indexer."""
    return [partial(_refresh_on_a_turn, folder)]


class NotesSource:
    """Today's date, and the notes that the request names. A name is evidence; a note's text is not."""

    def __init__(self) -> None:
        self._silent_until = 0.0

    def __call__(self, situation: Situation, evidence: Evidence) -> Evidence:
        settings = situation.settings.brain
        if not (settings.vault or settings.url):
            return evidence
        facts = [Fact(kind="today", text=_today(situation.host.timezone), source="notes")]
        if not _obstacle(situation) and not is_paused(data_folder(situation.home)):
            with suppress(Skip):
                facts += [Fact(kind="note", text=str(name), source="notes") for name in self._names(situation)]
            facts += [Fact(kind="briefed_note", text=name, source="conversation") for name in _briefed(situation)]
        return evidence.model_copy(update={"facts": (*evidence.facts, *facts)})

    def _names(self, situation: Situation) -> list[str]:
        question = {"query": redacted_head(situation.request.text, MAX_QUERY_CHARS)}
        seconds, started = situation.settings.deadline_ms / 1000 * _NAMES_SHARE, time.monotonic()
        if not (url := situation.settings.brain.url):
            return lookup.names(_vault(situation), question, lambda: time.monotonic() > started + seconds)
        if started < self._silent_until:
            return []
        try:
            return remote.ask(situation.home, url, "names", question, seconds)
        finally:
            # A server that hangs must not slow down every turn.
            if time.monotonic() - started >= seconds:
                self._silent_until = time.monotonic() + _REST_AFTER_SILENCE_S


def _today(timezone: str) -> str:
    """In the zone that Hermes tells the model the date in. Like Hermes, it passes over a name that is no zone."""
    zone = None
    with suppress(KeyError, ValueError, OSError):
        zone = ZoneInfo(timezone) if timezone else None
    return datetime.now(zone).date().isoformat()


def _briefed(situation: Situation) -> set[str]:
    """The names of the notes that the conversation was given lately."""
    sent = [as_sent(message) for message in situation.history if message.get("role") == "user"][-_RECENT_TURNS:]
    briefings = (text[found.start : found.end] for text in sent for found in briefing.locate(text))
    return {name_key(name) for text in briefings for name in _READ_NOTE.findall(text)}


def _obstacle(situation: Situation) -> str | None:
    if "BRAIN" not in situation.flags:
        return f"{PREFIX}BRAIN is off"
    try:
        if situation.settings.brain.exclude or not situation.settings.brain.url:
            _vault(situation)
    except PlannerError as error:
        cause, _, _remedy = str(error).partition(";")
        return cause
    return None


def _vault(situation: Situation) -> Vault:
    return locate(situation.home, situation.settings.brain)


def _sources(situation: Situation) -> list[str]:
    if situation.settings.brain.url:
        return []
    vault = _vault(situation)
    return [vault.root, vault.index_folder]


def _supply(question: str, situation: Situation, seconds_left: float) -> Supplies:
    seconds = min(seconds_left * _WAITING_SHARE, _MAX_WAIT_S)
    if url := situation.settings.brain.url:
        facts = vars(_vault(situation)) if situation.settings.brain.exclude else {}
        return Supplies(facts, remote.begin(situation.home, url, question, seconds))
    vault = _vault(situation)
    refresher = _refreshers.obtain(vault, Refresher)
    with suppress(OSError):  # The index that there is may still serve.
        refresher.start_if_due(vault, not situation.settings.allow_unconfined_reads)
    refresher.wait_if_worthwhile(vault, seconds)
    return Supplies(facts=vars(vault))


def _refresh_on_a_turn(folder: Path, entry: Entry) -> None:
    if entry.body.get("capability") != "turn" or "BRAIN" not in entry.body.get("flags", ()) or is_paused(folder):
        return
    with suppress(PlannerError):  # The turn's own receipt and `status` say what is wrong.
        settings = load_settings(folder)
        if settings.brain.url or confinement_obstacle(settings.allow_unconfined_reads):
            return
        home = folder.parents[1]
        vault = locate(home, settings.brain)
        _refreshers.obtain(vault, Refresher).start_if_due(vault, not settings.allow_unconfined_reads)
