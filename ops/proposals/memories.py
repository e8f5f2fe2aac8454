"""Entries for Hermes's memory, as proposals. Only an entry of ours is ever removed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from ...evals.memories.lesson import Lesson
from ...evals.memories.proposals import find_lessons, propose_memories
from ...evals.memories.repeated import HabitFor
from ...execution.installed.memory import add_entry, remove_entry
from ...execution.receipts.store import recorded
from ...execution.storage.home import data_folder
from ...execution.storage.locking import locked
from ...execution.storage.state_files import load_record, save_record
from .kind import Change, Kind, Listing, one

_FILE = "memories.json"
_MAX_RECEIPTS_SHOWN = 3


@dataclass
class Memories(Kind):
    habit_for: HabitFor = field(kw_only=True)
    prefixes = ("memory-",)

    def listing(self, details: bool) -> Listing:
        found = find_lessons(self.home, self.history, self.habit_for)
        proposed, accepted = propose_memories(self.home, found), self._accepted()
        data = {"memories": proposed, "accepted_memories": accepted}
        habits = {lesson.id: lesson.habit for lesson in found}
        return Listing([*_lines(proposed, accepted, habits)], data, bool(proposed))

    def accept(self, ids: Sequence[str]) -> Iterator[Change]:
        found = find_lessons(self.home, self.history, self.habit_for)
        offered = {lesson.id: lesson for lesson in propose_memories(self.home, found)}
        for lesson in [one(id, offered) for id in ids]:
            with self._changing(lesson, "accept") as others:
                # Noted first, so that `--remove` knows the entry after a crash.
                self._save([*others, lesson])
                try:
                    add_entry(self.home, lesson.file, lesson.text)
                except Exception:
                    self._save(others)
                    raise
            note = "Hermes reads it at the start of its next conversation."
            yield Change(lesson.id, self.home / "memories" / lesson.file, [note])

    def remove(self, id: str) -> Change:
        lesson = one(id, {lesson.id: lesson for lesson in self._accepted()})
        with self._changing(lesson, "remove") as others:
            was_there = remove_entry(self.home, lesson.file, lesson.text)
            self._save(others)
        notes = [] if was_there else ["It had been reworded or removed since, so the memory was left as it is."]
        return Change(id, self.home / "memories" / lesson.file, notes)

    def _accepted(self) -> list[Lesson]:
        def parse(lessons: object) -> list[Lesson]:
            return TypeAdapter(list[Lesson]).validate_python(lessons)

        return load_record(data_folder(self.home) / _FILE, parse, "delete it; Hermes's memory stays as it is") or []

    def _save(self, lessons: list[Lesson]) -> None:
        save_record(data_folder(self.home) / _FILE, {"lessons": [lesson.model_dump() for lesson in lessons]})

    @contextmanager
    def _changing(self, lesson: Lesson, decision: str) -> Iterator[list[Lesson]]:
        """Yields the other accepted entries, under a lock and a receipt."""
        evidence = [{"source": "receipts", "receipts": list(lesson.receipts), "sessions": list(lesson.sessions)}]
        about = {"asked": f"reflect --{decision} {lesson.id}", "reason": f"{lesson.file}: {lesson.text}"}
        receipt = recorded(self.home, capability="memory_entry", decision=decision, evidence=evidence, **about)
        with locked(data_folder(self.home) / "memories.lock"), receipt:
            yield [other for other in self._accepted() if other.id != lesson.id]


def _lines(proposed: Sequence[Lesson], accepted: Sequence[Lesson], habits: Mapping[str, str | None]) -> Iterator[str]:
    if proposed:
        yield from ("", "Proposed entries for Hermes's memory (read each; `--accept all` leaves them out)")
    for lesson in proposed:
        yield f"  {lesson.id}  {lesson.file}: {lesson.text}"
        receipts = " ".join(lesson.receipts[:_MAX_RECEIPTS_SHOWN]) or "none, as the layer was off"
        yield f"    seen {'once' if lesson.times == 1 else f'{lesson.times} times'}; receipts: {receipts}"
    if accepted:
        yield from ("", "Accepted entries (`reflect --remove ID` takes one out)")
    for lesson in accepted:
        yield f"  {lesson.id}  {lesson.file}: {lesson.text}"
        if habit := habits.get(lesson.id):
            yield f"    The recipe {habit} reads these ahead. With that accepted, you can remove this entry."
