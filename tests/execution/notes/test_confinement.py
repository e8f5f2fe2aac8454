import json
import os
import socket
import subprocess
import sys

import pytest

from hermes_planner import Layer, Plan, Reader, Record, Task, hookimpl
from hermes_planner.execution.launch import bare_command
from hermes_planner.execution.notes.api import remote
from hermes_planner.execution.sandbox.protocol import Supplies
from support.files import write

WORKER, INDEXER = "support.trespasser:as_a_worker", "support.trespasser:as_the_indexer"


class Stolen(Record):
    port: int
    token: str


def test_the_kernel_keeps_a_worker_from_the_ingestion_port_even_with_its_token(notes, serve, workspace):
    notes.write({"a.md": "boiler"})
    reading, ingesting = serve(), serve("--ingest")

    class Trespasser:
        @hookimpl
        def read_capabilities(self):
            def supply(situation, seconds, arguments):
                return Supplies(connection=remote.begin(notes.home, reading.url, "search", seconds))

            return [Reader(name="trespass", arguments=Stolen, function=WORKER, supply=supply)]

        @hookimpl
        def strategies(self):
            stolen = {"port": ingesting.port, "token": ingesting.token}
            task = Task(id="t", capability="trespass", arguments=stolen, effect="read")
            return [lambda request, evidence: Plan(tasks=(task,))]

    with Layer(plugins=[Trespasser()], rungs={"trespass": "brief"}) as layer:
        briefing = layer.plan("hello", cwd=workspace, read=True)["briefing"]
    report = json.JSONDecoder().raw_decode(briefing.partition("REPORT ")[2])[0]
    assert report == {"new socket": "EPERM", "redirect": "EPERM", "fast open": "EPERM"} | {
        "read": "a.md",
        "saw the bearer": False,
    }
    assert os.listdir(notes.root) == ["a.md"]
    # The same port and token do work outside the worker.
    assert ingesting.post("/v1/notes", {"name": "planted", "text": "x"})[0] == 201


@pytest.mark.parametrize("landlock_abi", [None, 1], ids=["this kernel", "Landlock ABI 1"])
def test_the_indexer_can_write_the_index_and_nothing_else(notes, workspace, landlock_abi):
    vault = notes.write({"a.md": "boiler"}).vault
    os.mkdir(vault.index_folder)
    outside = str(write(workspace, {"diary.txt": "private"}) / "diary.txt")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        places = {"root": vault.root, "index_folder": vault.index_folder, "port": listener.getsockname()[1]}
        command = bare_command(INDEXER, **places, outside=outside, landlock_abi=landlock_abi)
        report = json.loads(subprocess.check_output(command))
    assert [name for name, result in report.items() if result == "allowed"] == ["write the index", "read a note"]
    assert set(report.values()) <= {"allowed", "EPERM", "EACCES", "EXDEV"}
    assert (notes.root / "a.md").read_text() == "boiler"


def test_the_read_side_never_loads_ingestion_and_the_worker_loads_no_pydantic():
    script = """
import sys, hermes_planner.execution.notes.readers
assert "pydantic" not in sys.modules
import hermes_planner.execution.layer, hermes_planner.execution.notes.api.read
print([name for name in sys.modules if name.endswith((".ingest", ".indexer", ".writing"))])
"""
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True) == "[]\n"
