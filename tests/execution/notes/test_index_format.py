import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hermes_planner import Skip
from hermes_planner.execution.notes.index.schema import VERSION

NOTES = {
    "Home/Boiler.md": "---\naliases: [heater]\ntags: home/heating\n---\n## Service\nBy e-mail. [[2026-03-09]]",
    "2026-03-09.md": "보일러를 점검했다.",
}
ANSWERS = {query: ["Home/Boiler.md"] for query in ("heater", "servicing", "email", "#home", "[[2026-03-09]]")}
ANSWERS["보일러는"] = ["2026-03-09.md"]


def restore(notes, then="", version=VERSION):
    os.mkdir(notes.write(NOTES).vault.index_folder)
    with closing(sqlite3.connect(notes.vault.index_file)) as db:
        script = (Path(__file__).parent / f"formats/index-{version}.sql").read_text("utf-8")
        db.executescript(f"BEGIN; {script} COMMIT; {then}")


def answers(notes):
    return {query: notes.found(query) for query in ANSWERS}


def test_an_index_of_this_format_is_read_as_it_is_and_then_updated(notes):
    restore(notes)
    assert answers(notes) == ANSWERS
    assert notes.index()["added"] == 0 and answers(notes) == ANSWERS


@pytest.mark.parametrize("version", [3, 5, VERSION + 1])
def test_an_index_of_any_other_format_is_rebuilt_with_nothing_lost(notes, version):
    restore(notes, then=f"PRAGMA user_version = {version}", version=min(version, VERSION))
    with pytest.raises(Skip, match="another release's format"):
        notes.search("heater")
    assert notes.index()["added"] == 2 and answers(notes) == ANSWERS


@pytest.mark.parametrize("table", ["keys", "words_docsize"])
def test_damage_that_an_update_would_never_come_across_is_repaired_too(notes, table):
    notes.write(NOTES).index()
    with closing(sqlite3.connect(notes.vault.index_file)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with open(notes.vault.index_file, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    with pytest.raises(Skip, match="malformed"):
        notes.search("heater")
    assert notes.index()["added"] == 2 and answers(notes) == ANSWERS
