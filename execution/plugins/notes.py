"""The Second Brain as an extension: its evidence before a turn is planned, and a fresh index afterwards."""

import heapq
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...planner.errors import PlannerError
from ...planner.evidence import CLOSE_EXAMPLE, CLOSE_SKILL, CLOSEST_NOTE, OWN_LIFE, Evidence, Fact, scored
from ...planner.language.name_forms import name_key
from ...policy.secrets.redaction import redacted_head
from ...policy.settings.config import Settings
from ..authority.state import is_paused
from ..evidence.situation import Situation, day_of
from ..notes import lookup
from ..notes.api import remote
from ..notes.index.runs import refresher_of
from ..notes.location import locate
from ..notes.meaning import client
from ..notes.text.words import MAX_QUERY_CHARS
from ..notes.vault import Vault
from ..read.notes import obstacle, vault_of
from ..receipts.entry import ReceiptEntry
from ..sandbox.confine import confinement_obstacle
from ..sandbox.protocol import Skip
from ..storage.home import data_folder
from ..storage.toml_files import load_settings
from .hookspecs import EvidenceSource, ReceiptSink, hookimpl
from .recipes import load_recipes, own_words

# Shares of the turn's time. A deadline of many seconds, as that of `plan`, also has room for the model to load.
_NAMES_SHARE, _MODEL_SHARE, _MODEL_SHARE_IF_LONG, _LONG_S = 0.15, 0.2, 0.5, 10
_MAX_CLOSE = 10
_MAX_DESCRIPTION_CHARS = 300
_RETRY_AFTER_TIMEOUT_S = 30.0


@hookimpl
def evidence_sources() -> list[EvidenceSource]:
    return [NotesSource()]


@hookimpl
def receipt_sinks(folder: Path) -> list[ReceiptSink]:
    """Refreshes the index after each live turn, off its thread. `replay` leaves no receipt, so it starts no indexer."""
    return [partial(_refresh_on_a_turn, folder)]


class NotesSource:
    """Today's date, the notes that the request names, and what is close to it in meaning. No note is opened."""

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
            # A replay goes by words alone, since thousands of turns would each wait for the model.
            if situation.snapshot is None and not (settings.url or confinement_obstacle(not situation.must_confine)):
                facts += _close_in_meaning(situation, evidence)
        return evidence.with_facts(facts)

    def _names(self, situation: Situation) -> list[str]:
        question: lookup.Question = {"query": redacted_head(situation.request.text, MAX_QUERY_CHARS)}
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


def _close_in_meaning(situation: Situation, evidence: Evidence) -> Iterator[Fact]:
    """How close the request is to notes, skills and habits."""
    vault, text = vault_of(situation), own_words(situation.request.text).strip()
    if not text or not client.worker_for(vault, situation.must_confine):
        return
    deadline_s, others = situation.settings.deadline_ms / 1000, _skills_and_examples(situation, evidence)
    seconds = deadline_s * (_MODEL_SHARE_IF_LONG if deadline_s > _LONG_S else _MODEL_SHARE)
    if found := client.closeness(vault, text, situation.must_confine, seconds, [*others.values()]):
        yield scored(OWN_LIFE, text, found.own_life)
        yield from (scored(CLOSEST_NOTE, "", note.closeness) for note in found.notes[:1])
        for kind in (CLOSE_SKILL, CLOSE_EXAMPLE):
            of_kind = ((score, name) for (its, name), score in zip(others, found.others, strict=False) if its == kind)
            yield from (scored(kind, name, score) for score, name in heapq.nlargest(_MAX_CLOSE, of_kind))


def _skills_and_examples(situation: Situation, evidence: Evidence) -> Mapping[tuple[str, str], str]:
    """The text to embed for each fact's kind and name."""
    skills = {
        (CLOSE_SKILL, fact.text): f"{fact.text.replace('-', ' ')}: {fact.detail[:_MAX_DESCRIPTION_CHARS]}"
        for fact in evidence.facts
        if fact.kind == "skill"
    }
    habits = (one for one in load_recipes(data_folder(situation.home)) if one.cwd in (None, situation.request.cwd))
    return skills | {(CLOSE_EXAMPLE, example): example for habit in habits for example in habit.examples}


def warm_up(home: Path, settings: Settings) -> None:
    """Starts loading the model, and does not wait for it."""
    with suppress(PlannerError, OSError):
        vault = _local_vault(home, settings)
        if worker := vault and client.worker_for(vault, not settings.allow_unconfined_reads):
            worker.start()


def _refresh_on_a_turn(folder: Path, entry: ReceiptEntry) -> None:
    if entry.body.get("capability") == "turn" and "BRAIN" in entry.body.get("flags", ()):
        with suppress(PlannerError):  # The turn's own receipt and `status` say what is wrong.
            if vault := _local_vault(folder.parents[1], settings := load_settings(folder)):
                refresher_of(vault).start_if_due(not settings.allow_unconfined_reads)


def _local_vault(home: Path, settings: Settings) -> Vault | None:
    """The vault on this machine, if it may be opened now. Raises `PlannerError` if there is none."""
    is_barred = is_paused(data_folder(home)) or confinement_obstacle(settings.allow_unconfined_reads)
    return None if is_barred or settings.brain.url else locate(home, settings.brain)
