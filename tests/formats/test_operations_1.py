"""Files as the first release wrote them. Every later release must read them, so never edit them to pass a test."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hermes_planner.execution.storage.home import data_folder
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.ops.proxy.state import ShareSettings
from hermes_planner.ops.reaper import health

STORED = Path(__file__).with_name("operations_1")


@pytest.fixture(autouse=True)
def stored(home):
    folder = shutil.copytree(STORED, data_folder(home))
    with closing(sqlite3.connect(folder / "queue.db")) as db:
        db.executescript((STORED / "queue.sql").read_text(encoding="utf-8"))


def test_the_queue_keeps_its_actions_orders_and_rungs(home):
    queue = WriteQueue(home)
    order = queue.orders.find("4cd5")
    assert (order.key, order.state, order.model_calls) == ("nightly", "waiting", 2)
    assert [(action.call.tool, action.state) for action in queue.actions_of(order.id)] == [
        ("write_file", "waiting"),
        ("terminal", "rejected"),
    ]
    assert queue.waiting()[0].preview.pinned == {"path": "/srv/example/project/summary.md", "content": "new\n"}
    assert queue.rungs.of("patch").rung == "propose"


def test_the_reaper_keeps_its_schedule_and_last_run(home):
    report = health.report(home)
    assert report.facts["schedule"]["arguments"] == ["reap", "--apply", "--idle", "6h"]
    assert "by cron" in report.summary and "ended 3" in report.summary


def test_the_proxy_keeps_its_port_token_and_exclusions(home):
    assert ShareSettings.load(home) == ShareSettings(41234, "an-example", ["browser"], 0o644)
