import os
import socket
import threading
from pathlib import Path

import psutil
import pytest

from hermes_planner import Layer, Skip
from hermes_planner.execution.notes.api import remote
from support.files import write
from support.waiting import until

SEARCH = ("search_notes", {"query": "boiler"})


def far_away(tmp_path, url, token="read-v1-" + "x" * 40):
    """Another home, which has no vault of its own."""
    files = {"config.toml": f'deadline_ms = 30000\n[brain]\nurl = "{url}"', "brain-read.token": f"\ufeff{token}\r\n"}
    write(tmp_path / "far/plugin-data/planner", files)
    return tmp_path / "far"


def test_the_two_apis_share_no_process_port_token_or_route(notes, serve, monkeypatch):
    monkeypatch.setenv("PROVIDER_API_KEY", "must not be kept")
    notes.write({"a.md": "boiler\n\ntoken: s3cret"})
    reading, ingesting = serve(), serve("--ingest")
    note, query = {"name": "b", "text": "kettle"}, {"query": "boiler kettle"}
    assert all(server.url.startswith("http://127.0.0.1:") for server in (reading, ingesting))
    assert "Seccomp:\t2" in Path(f"/proc/{reading.process.pid}/status").read_text()
    assert "PROVIDER_API_KEY" not in psutil.Process(reading.process.pid).environ()

    refusals = [
        reading.post("/v1/search", query, token=""),
        reading.post("/v1/search", query, token=ingesting.token),
        ingesting.post("/v1/notes", note, token=reading.token),
        reading.post("/v1/notes", note),
        ingesting.post("/v1/search", query),
        reading.post("/v1/search", {"query": "x" * 70_000}),
        ingesting.post("/v1/notes", {"name": "b", "text": "x" * (5 << 20)}),
        ingesting.post("/v1/notes", b"", **{"Content-Length": "9" * 30}),
        reading.post("/v1/search", b"[" * 60_000),
        reading.post("/v1/search", {"query": 1}),
        reading.post("/v1/search", {"query": "x", "limit": 0}),
        ingesting.post("/v1/notes", {"name": "../b", "text": "x"}),
    ]
    assert [status for status, _ in refusals] == [401] * 3 + [404] * 2 + [413] * 3 + [400] * 4
    assert os.listdir(notes.root) == ["a.md"]

    for method, status in (("OPTIONS", 401), ("BREW", 501)):
        refused, answer = reading.post("/v1/search", b"", token="", method=method)
        assert (refused, list(answer)) == (status, ["error"])

    assert ingesting.post("/v1/notes", note)[0] == 201
    (notes.root / "Inbox").rename(notes.root / "Filed")
    assert ingesting.post("/v1/notes", note)[0] == 200
    _, answer = reading.post("/v1/search", query)
    assert sorted(hit["path"] for hit in answer["results"]) == ["Filed/b.md", "a.md"] and "s3cret" not in str(answer)
    assert reading.post("/v1/read", {"name": "../../etc/passwd"}) == (200, {"results": []})


def test_a_remote_vault_is_read_like_a_local_one_and_keeps_itself_fresh(notes, serve, tmp_path, run_tasks, workspace):
    notes.write({"Heating plan.md": "## Service\nThe boiler is Ana's.", "보일러.md": "김민수"})
    reading = serve()
    home = far_away(tmp_path, reading.url, reading.token)
    tasks = (SEARCH, ("read_note", {"name": "보일러"}))
    briefing = run_tasks(*tasks, home=home)["briefing"]
    assert "== Heating plan.md > Service\nThe boiler is Ana's." in briefing and "김민수" in briefing
    assert briefing == run_tasks(*tasks)["briefing"]
    with Layer(home) as layer:
        assert "Ana" in layer.plan("What is the heating plan?", cwd=workspace, read=True)["briefing"]

    notes.write({"new.md": "kettle"})
    until(lambda: reading.post("/v1/search", {"query": "kettle"})[1].get("results"))
    settings_process = psutil.Process(reading.process.pid).children()[0]
    reading.process.kill()
    until(lambda: not settings_process.is_running() or settings_process.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(
    ("answer", "detail"),
    [
        (None, "cannot be reached"),
        (b"HTTP/1.0 200 OK\r\n\r\n<html>", "is not the read API"),
        (b'HTTP/1.0 200 OK\r\n\r\n{"results": [{"path": 1}]}', "is not the read API"),
        (b'HTTP/1.0 401 No\r\n\r\n{"error": "wrong token"}', "wrong token"),
    ],
)
def test_a_server_that_is_down_or_wrong_costs_only_the_notes(tmp_path, workspace, run_tasks, answer, detail):
    def respond():
        for _ in ("names", "search"):
            with listener.accept()[0] as connection:
                request = b""
                while not request.endswith(b"}"):
                    request += connection.recv(9999)
                connection.sendall(answer)

    write(workspace, {"a.md": "still briefed"})
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if answer:
            listener.listen()
            threading.Thread(target=respond, daemon=True).start()
        home = far_away(tmp_path, f"http://127.0.0.1:{listener.getsockname()[1]}")
        plan = run_tasks(SEARCH, ("read_file", {"path": "a.md"}), home=home)
    assert detail in plan["tasks"][0]["detail"] and "still briefed" in plan["briefing"]


def test_a_silent_server_is_given_up_on_and_an_ingestion_token_is_never_sent(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(Skip, match="in time"):
            remote.ask(far_away(tmp_path, url), url, "search", {}, 0.3)
        with pytest.raises(Skip, match="holds no read token"):
            remote.ask(far_away(tmp_path, url, "ingest-v1-" + "x" * 40), url, "search", {}, 0.3)
