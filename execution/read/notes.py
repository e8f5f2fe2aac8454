"""The `search_notes` and `read_note` capabilities. Their functions are apart, so that the worker need not load this."""

import time
from functools import partial

from pydantic import Field

from ...planner.calls import Arguments
from ...planner.errors import PlannerError
from ...planner.records import Record
from ..evidence.situation import Situation
from ..notes.api import remote
from ..notes.index.runs import refresher_of
from ..notes.location import locate
from ..notes.lookup import Question
from ..notes.meaning.client import by_meaning
from ..notes.vault import Vault
from ..sandbox.protocol import Supplies
from .reader import Reader

# Of the turn's time, for the index or the server.
_WAITING_SHARE = 0.4
_MAX_WAIT_S = 5.0


class SearchNotes(Record):
    query: str = ""
    question: str = ""
    """The sentence to find by meaning, where that is more than the query. Without a query, only that search runs."""
    limit: int = Field(default=3, ge=1, le=20)


class ReadNote(Record):
    name: str = Field(min_length=1)
    """A path in the vault, a title, an alias or a date. `#Heading` after it asks for one section."""
    query: str = ""
    """Chooses the passages of a note that is too long to give whole."""


def vault_of(situation: Situation) -> Vault:
    return locate(situation.home, situation.settings.brain)


def obstacle(situation: Situation) -> str | None:
    try:
        if situation.settings.brain.exclude or not situation.settings.brain.url:
            vault_of(situation)
    except PlannerError as error:
        cause, _, _remedy = str(error).partition(";")
        return cause
    return None


def _supply(question: str, situation: Situation, seconds_left: float, arguments: Arguments) -> Supplies:
    seconds = min(seconds_left * _WAITING_SHARE, _MAX_WAIT_S)
    if url := situation.settings.brain.url:
        facts = {"vault": vars(vault_of(situation))} if situation.settings.brain.exclude else {}
        return Supplies(facts, remote.begin(situation.home, url, question, seconds), sources=())
    vault, meaning = vault_of(situation), Question()
    refresher_of(vault).start_if_due(situation.must_confine)
    started = time.monotonic()
    if question == "search":
        query, sentence = (str(arguments.get(name) or "") for name in ("query", "question"))
        meaning = by_meaning(vault, query, sentence, situation.must_confine, seconds / 2)
    refresher_of(vault).wait_if_worthwhile(seconds - (time.monotonic() - started))
    return Supplies({"vault": vars(vault), "meaning": meaning}, sources=[vault.root, vault.index_folder])


READERS = [
    Reader(
        name=name,
        arguments=arguments,
        function=f"hermes_planner.execution.notes.readers:{name}",
        starting_rung="brief",
        flag="BRAIN",
        stands_for=(),
        obstacle=obstacle,
        supply=partial(_supply, question),
    )
    for name, arguments, question in (("search_notes", SearchNotes, "search"), ("read_note", ReadNote, "read"))
]
