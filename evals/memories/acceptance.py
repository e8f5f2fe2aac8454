"""Writes an accepted lesson into Hermes's memory and takes it out again. Only an entry of ours is ever removed."""

from pathlib import Path

from pydantic import TypeAdapter

from ...execution.authority.governed import GovernedAction, Grounds, recorded
from ...execution.hermes.memory import add_entry, remove_entry
from ...execution.storage.home import data_folder
from ...execution.storage.locking import locked
from ...execution.storage.state_files import load_state, save_state
from .lesson import Lesson

_FILE = "memories.json"


def accepted_lessons(home: Path) -> list[Lesson]:
    def parse(version: int, lessons: object) -> list[Lesson]:
        return TypeAdapter(list[Lesson]).validate_python(lessons)

    return load_state(data_folder(home) / _FILE, parse, "delete it; Hermes's memory stays as it is") or []


def accept_lesson(home: Path, lesson: Lesson, actor: str) -> None:
    with locked(data_folder(home) / "memories.lock"), recorded(data_folder(home), _action(lesson, actor, "accept")):
        others = [other for other in accepted_lessons(home) if other.id != lesson.id]
        # Noted first, so that `--remove` knows the entry after a crash.
        _save(home, [*others, lesson])
        try:
            add_entry(home, lesson.file, lesson.text)
        except Exception:
            _save(home, others)
            raise


def remove_lesson(home: Path, lesson: Lesson, actor: str) -> bool:
    """False if the entry has been reworded or removed since, and so is left alone."""
    with locked(data_folder(home) / "memories.lock"), recorded(data_folder(home), _action(lesson, actor, "remove")):
        was_there = remove_entry(home, lesson.file, lesson.text)
        _save(home, [other for other in accepted_lessons(home) if other.id != lesson.id])
    return was_there


def _save(home: Path, lessons: list[Lesson]) -> None:
    save_state(data_folder(home) / _FILE, {"lessons": [lesson.model_dump() for lesson in lessons]})


def _action(lesson: Lesson, actor: str, decision: str) -> GovernedAction:
    grounds: Grounds = {"source": "receipts", "receipts": list(lesson.receipts), "sessions": list(lesson.sessions)}
    return GovernedAction(
        actor=actor,
        capability="memory_entry",
        asked=f"reflect --{decision} {lesson.id}",
        decision=decision,
        reason=f"{lesson.file}: {lesson.text}",
        evidence=(grounds,),
    )
