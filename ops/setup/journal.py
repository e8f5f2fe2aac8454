"""Makes changes and takes them back. Each is noted before it is made, so that one made half can be undone too."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from ...execution.authority.governed import GovernedAction, recorded
from ...execution.storage.home import data_folder
from ...execution.storage.state_files import load_state, save_state
from ...planner.errors import Refusal
from ...planner.records import Record
from ...policy.settings.flags import PREFIX, Flags
from ..reaper import schedule
from ..terminal.person import operator
from .reversal import TextEdit, restored
from .settings import VAULT, Setting

_FILE = "setup.json"


class MadeChange(Record):
    before: Setting
    after: Setting
    edit: TextEdit | None = None
    made_the_file: bool = False


def made_changes(home: Path) -> list[MadeChange]:
    def parse(version: int, changes: object) -> list[MadeChange]:
        return TypeAdapter(list[MadeChange]).validate_python(changes)

    return load_state(data_folder(home) / _FILE, parse, "delete it, and undo by hand what `receipts` lists") or []


def check(home: Path, settings: Sequence[Setting]) -> None:
    """Tries each edit on its file's text, so that one that cannot be made stops `setup` before the first change."""
    for setting in (setting for setting in settings if setting.place != "reaper"):
        if setting.place != "planner" and ((home / ".managed").exists() or os.environ.get("HERMES_MANAGED")):
            raise Refusal(f"a package manager writes Hermes's files; make this change there: {setting.text(home)}")
        file = setting.file(home)
        file.require_writable()
        edited = setting.applied_to(file.text)
        if setting.place == "flag" and (flags := Flags({}, edited.encode())).is_turned_off(setting.key[len(PREFIX) :]):
            raise Refusal(f"another line of {file.path} keeps {setting.key} off: {'; '.join(flags.warnings())}")


def make(home: Path, setting: Setting, why: str) -> None:
    change = MadeChange(before=setting.current(home), after=setting)
    with recorded(data_folder(home), _action("setup", "change", f"{setting.text(home)}: {why}")):
        if setting.place == "reaper":
            _save(home, [*made_changes(home), change])
            schedule.install(home, [])
            return
        file = setting.file(home)
        text = setting.applied_to(file.text)
        edit = {"edit": TextEdit.between(file.text, text), "made_the_file": not file.status}
        _save(home, [*made_changes(home), change.model_copy(update=edit)])
        file.write(text)


def undo(home: Path) -> Iterator[tuple[bool, str]]:
    """Newest first: whether each change was taken back, and a line about it."""
    changes, kept = made_changes(home), list[MadeChange]()
    while changes:
        change = changes.pop()
        now = change.after.current(home)
        if now == change.after and change.after.place == "plugin" and _gates_all(home):
            kept.append(change)
            yield False, "the plugin stays enabled: without it, HERMES_PLANNER_WRITE=all would hold no write"
        elif now == change.after:
            with recorded(data_folder(home), _action("setup --undo", "undo", change.before.text(home))):
                _take_back(home, change)
                if change.after.key == VAULT:  # Its index holds the text of the notes.
                    shutil.rmtree(data_folder(home) / "notes", ignore_errors=True)
            yield True, change.before.text(home)
        elif now != change.before:
            yield False, f"{now.text(home)} was set since, and stays"
        _save(home, [*changes, *kept])


def _take_back(home: Path, change: MadeChange) -> None:
    if change.after.place == "reaper":
        schedule.remove(home)
        return
    file = change.before.file(home)
    text = restored(file.text, change.before, change.edit)
    if not text and (change.made_the_file or change.after.place == "planner"):
        file.path.unlink()
    else:
        file.write(text)


def _gates_all(home: Path) -> bool:
    env_file = home / ".env"
    return Flags(os.environ, env_file.read_bytes() if env_file.is_file() else b"").gates_all


def _save(home: Path, changes: Sequence[MadeChange]) -> None:
    if changes:
        save_state(data_folder(home) / _FILE, {"changes": [change.model_dump() for change in changes]})
    else:
        (data_folder(home) / _FILE).unlink(missing_ok=True)


def _action(asked: str, decision: str, reason: str) -> GovernedAction:
    return GovernedAction(actor=operator(), capability="setup", asked=asked, decision=decision, reason=reason)
