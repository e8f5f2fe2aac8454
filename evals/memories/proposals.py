"""Proposes entries for Hermes's memory. It writes nothing."""

from collections import defaultdict
from functools import cache
from itertools import islice
from pathlib import Path

from ...execution.installed.memory import MemoryFile, is_in_use, read_entries
from ...execution.receipts.receipt import RecordedTurn
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from .commands import Replacements
from .lesson import Lesson
from .rejections import rejection_lessons
from .requests import Meanings, wording
from .turns import past_turns

MAX_PROPOSALS = 20
_MAX_RECEIPTS = 20_000
_FILES: tuple[MemoryFile, ...] = ("MEMORY.md", "USER.md")


def propose_memories(home: Path, file: Path | None = None) -> list[Lesson]:
    """`file` is a history to read in place of state.db."""
    store, replacements, meanings = ReceiptStore(data_folder(home)), Replacements(), Meanings()
    for turn in past_turns(file or home / "state.db") if file or (home / "state.db").exists() else ():
        replacements.add(turn)
        meanings.add(turn)

    @cache
    def turns_by_session() -> dict[str | None, list[tuple[str, str]]]:
        found = defaultdict(list)
        for turn in islice(store.turns(), _MAX_RECEIPTS):
            found[turn.session].append((turn.id, _about(turn)))
        return found

    def receipts_of(sessions: list[str], about: str) -> list[str]:
        turns = (turn for session in sessions for turn in turns_by_session().get(session, ()))
        return [id for id, subjects in turns if about in subjects]

    lessons = [*rejection_lessons(store), *replacements.lessons(receipts_of), *meanings.lessons(receipts_of)]
    known = [entry for name in _FILES for entry in read_entries(home, name)] if lessons else []
    usable = [name for name in _FILES if lessons and is_in_use(home, name)]
    new = (lesson for lesson in lessons if lesson.file in usable and not any(map(lesson.is_said_in, known)))
    return list(islice(filter(Lesson.is_valid, sorted(new, key=lambda lesson: -lesson.times)), MAX_PROPOSALS))


def _about(turn: RecordedTurn) -> str:
    """Its request, and the programs that it ran."""
    return " ".join([wording(turn.asked), *(str(call.arguments.get("command", "")) for call in turn.calls or ())])
