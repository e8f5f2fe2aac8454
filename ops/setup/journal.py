"""Makes changes and takes them back. Each is noted before it is made, so that one made half can be undone too."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from ...execution.authority.governed import GovernedAction, recorded
from ...execution.storage.home import data_folder
from ...execution.storage.state_files import load_state, save_state
from ...planner.records import Record
from ...policy.settings.flags import Flags
from ..terminal.person import operator
from .settings import VAULT, Setting

_FILE = "setup.json"


class MadeChange(Record):
    before: Setting
    after: Setting


def made_changes(home: Path) -> list[MadeChange]:
    def parse(version: int, changes: object) -> list[MadeChange]:
        return TypeAdapter(list[MadeChange]).validate_python(changes)

    return load_state(data_folder(home) / _FILE, parse, "delete it, and undo by hand what `receipts` lists") or []


def make(home: Path, setting: Setting, why: str) -> None:
    with recorded(data_folder(home), _action("setup", "change", f"{setting.text(home)}: {why}")):
        _save(home, [*made_changes(home), MadeChange(before=setting.current(home), after=setting)])
        setting.write(home)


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
                change.before.write(home)
                if change.after.key == VAULT:  # Its index holds the text of the notes.
                    shutil.rmtree(data_folder(home) / "notes", ignore_errors=True)
            yield True, change.before.text(home)
        elif now != change.before:
            yield False, f"{now.text(home)} was set since, and stays"
        _save(home, [*changes, *kept])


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
