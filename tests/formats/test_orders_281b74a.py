"""queue.db 2, receipts.db 2, triggers.db and the undo store, as commit 281b74a wrote them. Never edit them to pass.

One order's task changed prices.toml, removed notes.md and made made.txt. A file's order waits, as do two webhooks.
"""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from hermes_planner.execution.orders.installing import trigger_for
from hermes_planner.execution.orders.triggers import webhooks
from hermes_planner.execution.orders.triggers.store import TriggerStore
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.execution.write.undo.plan import apply_undo
from support.files import write

STORED = Path(__file__).with_name("orders_281b74a")
PROJECT = "/tmp/formats/project"


@pytest.fixture(autouse=True)
def stored(folder):
    shutil.copytree(STORED / "data", folder, copy_function=shutil.copyfile)


def holds(loaded, written):
    """Whether all that was written is there. A later release may add keys."""
    if isinstance(written, dict):
        return all(holds(loaded[key], value) for key, value in written.items())
    return loaded == written


def test_the_queue_opens_whole(home, folder):
    queue = WriteQueue(home)
    with closing(sqlite3.connect(folder / "queue.db")) as db:
        for name, count in (("actions", 3), ("orders", 2), ("approvals", 1)):
            written = [json.loads(body) for (body,) in db.execute(f"SELECT body FROM {name} ORDER BY rowid")]
            loaded = [row.model_dump(mode="json") for row in getattr(queue, name).where("1")]
            assert len(loaded) == count and all(map(holds, loaded, written))


def test_the_receipts_open_whole_and_their_chain_goes_on(planner):
    written, loaded = json.loads((STORED / "receipts.json").read_text()), planner("receipts", "--json")
    assert len(loaded) == len(written) and all(map(holds, loaded, written))
    planner("pause")
    planner("receipts", "verify")


def test_the_triggers_keep_their_ids_their_files_and_their_waiting_events(home):
    store = TriggerStore(home)
    files, hook = store.triggers()
    assert (files.on, files.order.request, hook.on) == (f"{PROJECT}/inbox/*.pdf", "File each invoice", "webhook:deploy")
    assert trigger_for(home, hook.order, hook.on) == hook
    assert sorted(store.seen(files.id)) == [f"{PROJECT}/inbox/new.pdf", f"{PROJECT}/inbox/old.pdf"]
    assert WriteQueue(home).orders.find(*store.orders_of(files.id)).event.files == ("inbox/new.pdf",)
    webhooks.take_in(home, time.time())
    payloads = [json.loads(store.event(id).data.partition("\n")[2])["payload"] for id in store.waiting(hook.id)]
    assert payloads == [{"version": 1}, {"version": 2}]


def test_the_undo_store_loses_its_credentials_and_still_takes_the_task_back(home, folder, workspace, planner):
    def has_the_password():
        return any(b"not-a-real-one" in path.read_bytes() for path in folder.glob("undo/contents/*"))

    for step in folder.glob("undo/steps/*"):  # The project is moved to this test's folder and user.
        moved = step.read_text().replace(PROJECT, str(workspace))
        step.write_text(moved.replace(", 0, 0]", f", {os.geteuid()}, {os.getegid()}]"))
    for path in write(workspace, {"prices.toml": "rye = 4.50\n", "made.txt": "made\n"}).iterdir():
        path.chmod(0o644)
    assert has_the_password()
    planner("status")
    assert not has_the_password()
    queue = WriteQueue(home)
    apply_undo(queue, queue.approvals.where("1")[0].id, "a tester", skip_changed=False)
    restored = {path.name: path.read_text() for path in workspace.iterdir()}
    assert restored == {"prices.toml": "rye = 4.20\n", "notes.md": "Old notes.\n"}
