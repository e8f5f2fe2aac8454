"""Each released format of queue.db, through the first write of this release."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hermes_planner.execution.write.queue import WriteQueue


@pytest.mark.parametrize(("fixture", "version"), [("authority_0_1_0", 1), ("orders_281b74a/data", 2)])
def test_reading_changes_nothing_and_the_first_write_keeps_every_row(home, folder, fixture, version):
    def stored():
        with closing(sqlite3.connect(folder / "queue.db")) as db:
            rows = [line for line in db.iterdump() if line.startswith("INSERT")]
            return db.execute("PRAGMA user_version").fetchone()[0], rows

    def loaded():
        tables = (queue.actions, queue.orders, queue.approvals, queue.commands)
        return [table.where("1") for table in tables], queue.rungs.all()

    shutil.copytree(Path(__file__).parent / fixture, folder, copy_function=shutil.copyfile)
    queue, (_, rows) = WriteQueue(home), stored()
    before = loaded()
    assert rows and stored() == (version, rows)
    queue.db.execute("DELETE FROM commands")
    assert stored() == (3, rows) and loaded() == before
