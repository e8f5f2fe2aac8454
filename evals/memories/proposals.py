"""Proposes entries for Hermes's memory. It writes nothing."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from ...execution.history.export import open_history
from ...execution.history.turns import History
from ...execution.installed.memory import MemoryFile, is_in_use, read_entries
from ...execution.receipts.receipt import Receipt, RecordedTurn
from ...execution.receipts.store import ReceiptStore
from ...execution.routines.jobs import Jobs
from ...execution.storage.home import data_folder
from .lesson import Lesson, is_plain
from .repeated import HabitFor, Repeated, wording

_MAX_RUNS = 300
MAX_PROPOSALS = 20
_MAX_RECEIPTS = 20_000
_FILES: tuple[MemoryFile, ...] = ("MEMORY.md", "USER.md")
_REJECTED = """SELECT receipt FROM entries WHERE phase = 'close' AND instr(body, '"outcome":"rejected"')
    ORDER BY seq DESC LIMIT 500"""
# "no" and "not now" teach nothing. A script without spaces says as much in fewer characters.
_SAYS_SOMETHING = re.compile(r"\w+\W+\w+\W+\w|[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af].{3}")


def find_lessons(home: Path, file: Path | None, habit_for: HabitFor) -> list[Lesson]:
    """All that the history teaches. `file` is a history to read in place of state.db."""
    store, source, repeated = ReceiptStore(data_folder(home)), open_history(home, file), Repeated()
    older_runs = set([id for id in source.ids_by_time() if id.startswith("cron_")][:-_MAX_RUNS])
    is_no_run = Jobs(home).is_no_run
    for turn in History(source).turns(lambda id: id not in older_runs):
        if turn.platform != "webhook":
            repeated.add(turn, is_a_run=turn.platform == "cron" or not is_no_run(turn.session))

    @cache
    def turns_by_session() -> dict[str | None, list[tuple[str, str]]]:
        found = defaultdict(list)
        for turn in islice(store.turns(), _MAX_RECEIPTS):
            found[turn.session].append((turn.id, _about(turn)))
        return found

    def receipts_of(sessions: list[str], about: str) -> list[str]:
        turns = (turn for session in sessions for turn in turns_by_session().get(session, ()))
        return [id for id, subjects in turns if about in subjects]

    return [*_rejections(store), *repeated.lessons(receipts_of, habit_for)]


def propose_memories(home: Path, found: Iterable[Lesson]) -> list[Lesson]:
    """The new lessons, commonest first. What a habit reads ahead gets no entry, or the model would get it twice."""
    lessons = [lesson for lesson in found if not lesson.habit]
    known = [entry for name in _FILES for entry in read_entries(home, name)] if lessons else []
    usable = [name for name in _FILES if lessons and is_in_use(home, name)]
    new = (lesson for lesson in lessons if lesson.file in usable and not any(map(lesson.is_said_in, known)))
    return list(islice(filter(Lesson.is_valid, sorted(new, key=lambda lesson: -lesson.times)), MAX_PROPOSALS))


def _about(turn: RecordedTurn) -> str:
    """Its request, and the programs that it ran."""
    return " ".join([wording(turn.asked), *(str(call.arguments.get("command", "")) for call in turn.calls or ())])


def _rejections(store: ReceiptStore) -> Iterator[Lesson]:
    """Lessons from the reasons that the operator gave for rejecting a write."""
    by_reason: dict[str, list[Receipt]] = defaultdict(list)
    for receipt in (store.find(id) for (id,) in store.query(_REJECTED)):
        reason = " ".join(str(receipt.stored.get("result") or "").split())
        # An order ends as `rejected` too, and its result is our own account of why.
        if receipt.decision == "reject" and _SAYS_SOMETHING.search(reason):
            by_reason[reason].append(receipt)
    for reason, receipts in by_reason.items():
        text = f'Rejected {_subject(receipts[0])}, saying: "{reason}"'
        yield Lesson.of("rejection", "USER.md", text, [reason], [receipt.id for receipt in receipts], [])


def _subject(receipt: Receipt) -> str:
    """Describes the rejected call, without a file's content or more of a command than its first words."""
    arguments = receipt.stored.get("arguments")
    given = arguments if isinstance(arguments, dict) else {}
    if start := re.match(r"[\w./-]+(?: [a-z-]+(?= |$))?", str(given.get("command", ""))):
        return f"a `{start[0]}` command" if is_plain(start[0]) else "a command"
    path = str(given.get("path", ""))
    path = os.path.relpath(path, cwd) if path.startswith(f"{(cwd := receipt.stored.get('cwd'))}/") else path
    if path and " " not in path and is_plain(path):
        return f"a change to {path}"
    return f"a {receipt.capability} call" if is_plain(receipt.capability) else "a call"
