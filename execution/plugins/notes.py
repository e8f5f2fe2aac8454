"""The Second Brain, as the layer sees it through the hook specs."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...planner.errors import PlannerError
from ...planner.evidence import Evidence, Fact
from ...planner.language.note_names import name_key
from ...policy.secrets.redaction import redacted_head
from ..authority.state import is_paused
from ..evidence.dates import day_of
from ..evidence.situation import Situation
from ..notes import lookup
from ..notes.api import remote
from ..notes.index.refresh import Refresher
from ..notes.location import locate
from ..notes.text.words import MAX_QUERY_CHARS
from ..read.notes import obstacle, refreshers, vault_of
from ..receipts.entry import ReceiptEntry
from ..sandbox.confine import confinement_obstacle
from ..sandbox.protocol import Skip
from ..storage.home import data_folder
from ..storage.toml_files import load_settings
from .hookspecs import EvidenceSource, ReceiptSink, hookimpl
from .meaning import meaning_source

# A share of the turn's time.
_NAMES_SHARE = 0.15
_RETRY_AFTER_TIMEOUT_S = 30.0


@hookimpl
def evidence_sources() -> list[EvidenceSource]:
    return [NotesSource(), meaning_source]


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
        facts = [Fact(kind="today", text=day_of(situation.host.timezone).isoformat(), source="notes")]
        if "BRAIN" in situation.flags and not obstacle(situation) and not is_paused(data_folder(situation.home)):
            with suppress(Skip):
                facts += [Fact(kind="note", text=str(name), source="notes") for name in self._names(situation)]
            facts += [Fact(kind="briefed_note", text=name, source="conversation") for name in _briefed(situation)]
        return evidence.model_copy(update={"facts": (*evidence.facts, *facts)})

    def _names(self, situation: Situation) -> list[str]:
        question = {"query": redacted_head(situation.request.text, MAX_QUERY_CHARS)}
        seconds, started = situation.settings.deadline_ms / 1000 * _NAMES_SHARE, time.monotonic()
        if not (url := situation.settings.brain.url):
            return lookup.names(vault_of(situation), question, lambda: time.monotonic() > started + seconds)
        if started < self._silent_until:
            return []
        try:
            return remote.ask(situation.home, url, "names", question, seconds)
        finally:
            # A server that hangs must not slow down every turn.
            if time.monotonic() - started >= seconds:
                self._silent_until = time.monotonic() + _RETRY_AFTER_TIMEOUT_S


def _briefed(situation: Situation) -> set[str]:
    """The names of the notes that the conversation was given lately."""
    recent = situation.conversation.briefed
    notes = (item.arguments.get("name") for items in recent for item in items if item.capability == "read_note")
    return {name_key(name) for name in notes if isinstance(name, str)}


def _refresh_on_a_turn(folder: Path, entry: ReceiptEntry) -> None:
    if entry.body.get("capability") != "turn" or "BRAIN" not in entry.body.get("flags", ()) or is_paused(folder):
        return
    with suppress(PlannerError):  # The turn's own receipt and `status` say what is wrong.
        settings = load_settings(folder)
        if settings.brain.url or confinement_obstacle(settings.allow_unconfined_reads):
            return
        home = folder.parents[1]
        vault = locate(home, settings.brain)
        refreshers.obtain(vault, Refresher).start_if_due(vault, not settings.allow_unconfined_reads)
