"""Makes changes and takes them back. Each is noted before it is made, so that one made half can be undone too."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from pydantic import TypeAdapter

from ...evals.spend.overview import TakenRemedy
from ...evals.spend.remedies import Remedy
from ...execution.installed.installation import env_file, is_managed
from ...execution.receipts.store import recorded
from ...execution.storage.home import data_folder
from ...execution.storage.locking import exclusively
from ...execution.storage.state_files import load_record, save_record
from ...planner.errors import Refusal
from ...planner.records import Record
from ...policy.settings.flags import PREFIX, Flags
from .reversal import TextEdit, restored
from .settings import VAULT, Setting

_FILE = "setup.json"


class MadeChange(Record):
    before: Setting
    after: Setting
    edit: TextEdit | None = None
    made_the_file: bool = False
    remedy: Remedy | None = None
    """Set if `reflect --accept` made the change."""
    time: float = 0


def made_changes(home: Path) -> list[MadeChange]:
    def parse(changes: object) -> list[MadeChange]:
        return TypeAdapter(list[MadeChange]).validate_python(changes)

    return load_record(data_folder(home) / _FILE, parse, "delete it, and undo by hand what `receipts` lists") or []


def taken_remedies(home: Path) -> list[TakenRemedy]:
    return [TakenRemedy(change.remedy, change.time) for change in made_changes(home) if change.remedy]


def take_remedy(home: Path, remedy: Remedy) -> Setting:
    """Pauses a job, or makes one of Hermes's settings."""
    pause = Setting(place="job", key=remedy.job or "", value=False)
    setting = pause if remedy.job else Setting(place="hermes", key=remedy.key, value=remedy.value)
    with one_at_a_time(home):
        check(home, [setting])
        make(home, setting, remedy.title, remedy)
    return setting


def one_at_a_time(home: Path) -> AbstractContextManager[None]:
    return exclusively(data_folder(home) / "setup.lock", "another `setup` is running")


def check(home: Path, settings: Sequence[Setting]) -> None:
    """Tries each edit on its file's text, so that one that cannot be made stops `setup` before the first change."""
    managed = Path(os.environ.get("HERMES_MANAGED_DIR", "").strip() or "/etc/hermes")
    for setting in (setting for setting in settings if setting.is_in_a_file):
        if setting.place != "planner" and is_managed(home):
            raise Refusal(f"a package manager writes Hermes's files; make this change there: {setting.text(home)}")
        if setting.place != "planner" and setting.is_overruled_in(managed):
            raise Refusal(f"the administrator's settings in {managed} overrule this change: {setting.text(home)}")
        file = setting.file(home)
        file.require_writable()
        edited = setting.applied_to(file.text)
        if setting.place == "flag" and (flags := Flags({}, edited.encode())).is_turned_off(setting.key[len(PREFIX) :]):
            raise Refusal(f"another line of {file.path} keeps {setting.key} off: {'; '.join(flags.warnings())}")


def make(home: Path, setting: Setting, why: str, remedy: Remedy | None = None) -> None:
    change = MadeChange(before=setting.current(home), after=setting, remedy=remedy, time=time.time())
    asked = f"reflect --accept {remedy.id}" if remedy else "setup"
    with _recorded(home, asked, "change", f"{setting.text(home)}: {why}"):
        if not setting.is_in_a_file:
            _save(home, [*made_changes(home), change])
            setting.switch(home)
            return
        file = setting.file(home)
        text = setting.applied_to(file.text)
        edit = {"edit": TextEdit.between(file.text, text), "made_the_file": not file.status}
        _save(home, [*made_changes(home), change.model_copy(update=edit)])
        file.write(text)


def undo(home: Path, remedy: str | None = None) -> Iterator[tuple[bool, str]]:
    """Takes back each change, or just that remedy's, newest first. Yields whether it could, and a line about it."""
    changes, kept = made_changes(home), list[MadeChange]()
    asked = f"reflect --remove {remedy}" if remedy else "setup --undo"
    while changes:
        change = changes.pop()
        now = change.after.current(home)
        if remedy and not (change.remedy and change.remedy.id == remedy):
            kept.insert(0, change)
        elif now == change.after and change.after.place == "plugin" and Flags(os.environ, env_file(home)).gates_all:
            kept.insert(0, change)
            yield False, "the plugin stays enabled: without it, HERMES_PLANNER_WRITE=all would hold no write"
        elif now == change.after:
            with _recorded(home, asked, "undo", change.before.text(home)):
                _take_back(home, change)
                if change.after.key == VAULT:  # Its index holds the text of the notes.
                    shutil.rmtree(data_folder(home) / "notes", ignore_errors=True)
            yield True, change.before.text(home)
        elif now != change.before:
            yield False, f"{now.text(home)} was set since, and stays"
        _save(home, [*changes, *kept])


def _take_back(home: Path, change: MadeChange) -> None:
    if not change.after.is_in_a_file:
        change.before.switch(home)
        return
    file = change.before.file(home)
    text = restored(file.text, change.before, change.edit)
    if not text and (change.made_the_file or change.after.place == "planner"):
        file.path.unlink()
    else:
        file.write(text)


def _save(home: Path, changes: Sequence[MadeChange]) -> None:
    if changes:
        save_record(data_folder(home) / _FILE, {"changes": [change.model_dump(mode="json") for change in changes]})
    else:
        (data_folder(home) / _FILE).unlink(missing_ok=True)


def _recorded(home: Path, asked: str, decision: str, reason: str) -> AbstractContextManager[str]:
    return recorded(home, capability="setup", asked=asked, decision=decision, reason=reason)
