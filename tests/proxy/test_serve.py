import os
import signal
from pathlib import Path

import httpx
import psutil
import pytest
from mcp import McpError
from mcp.types import (
    CancelledNotification,
    ClientNotification,
    CreateMessageResult,
    TextContent,
    ToolListChangedNotification,
)
from reaper.crowd import alive

from support.waiting import until

# The proxy asks Hermes how to start a server.
pytestmark = pytest.mark.hermes


def answering(name):
    async def sample(context, params):
        return CreateMessageResult(role="assistant", content=TextContent(type="text", text=name), model="scripted")

    return {"sampling_callback": sample}


def test_tools_resources_prompts_and_errors_are_as_without_the_proxy(proxy, sdk_notes):
    proxy.configure(notes=sdk_notes)
    proxy.serve()

    def everything(client):
        with pytest.raises(McpError) as refused:
            client.do("read_resource", "note://missing")
        return [
            client.greeting,
            refused.value.error,
            *(client.do(f"list_{kind}") for kind in ("tools", "resources", "prompts")),
            *(client.do("call_tool", tool, {}) for tool in ("picture", "fail", "nonesuch")),
            client.do("call_tool", "echo", {"text": "안녕 🙂\r\n\u2028" + "x" * 300_000}),
            client.do("read_resource", "note://first"),
            client.do("get_prompt", "greet", {"name": "Ada"}),
        ]

    assert everything(proxy.connect("notes")) == everything(proxy.connect_directly(sdk_notes))


def test_nothing_is_served_without_the_token_or_beyond_loopback(proxy, notes):
    proxy.configure(notes=notes)
    process = proxy.serve()
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    with httpx.Client(trust_env=False, headers={"Accept": "application/json, text/event-stream"}) as web:
        for token in (b"", b"Bearer wrong", "Bearer é".encode()):
            assert (
                web.post(proxy.settings.url("notes"), json=request, headers={"Authorization": token}).status_code == 401
            )
        web.headers["Authorization"] = proxy.settings.authorization
        assert web.post(proxy.settings.url("notes"), content="{").status_code == 400
        assert "has no server named other" in web.post(proxy.settings.url("other"), json=request).text
    listening = [c.laddr for c in psutil.Process(process.pid).net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", proxy.settings.port)]
    assert proxy.descendants() == []


def test_servers_are_the_same_only_if_command_arguments_and_environment_are(proxy, notes):
    other_arguments = notes | {"args": [*notes["args"], "x"]}
    proxy.configure(
        a=notes, b=notes | {"timeout": 5}, arguments=other_arguments, environment=notes | {"env": {"A": "b"}}
    )
    proxy.serve()
    pids = [proxy.connect(name).call("pid") for name in ("a", "a", "b", "arguments", "environment")]
    assert [pids.index(pid) for pid in pids] == [0, 0, 0, 3, 4]


def test_an_edit_reaches_the_next_client_and_a_broken_file_does_no_harm(proxy, notes, home):
    proxy.configure(notes=notes)
    proxy.serve()
    (home / ".env").write_text("WORD=first\n")
    proxy.configure(notes=notes | {"args": [*notes["args"], "${WORD}"]})
    assert proxy.connect("notes").call("arguments") == "first"
    (home / ".env").write_text("WORD=second\n")
    (home / "config.yaml").write_text("mcp_servers: [")
    assert proxy.connect("notes").call("arguments") == "second"


def test_an_idle_server_stops_despite_pings_but_never_during_a_call(proxy, notes, tmp_path):
    proxy.configure(notes=notes, clock=notes | {"env": {"A": "b"}})
    proxy.serve("--idle", "0.3s")
    client, log = proxy.connect("notes"), tmp_path / "log"
    held = client.begin("hold", log=str(log))
    until(log.exists)
    busy = proxy.descendants()
    clock = proxy.connect("clock")
    until(lambda: clock.do("send_ping") and proxy.descendants() == busy)
    log.unlink()
    assert held.result(90).content[0].text == str(log)
    until(lambda: not any(map(alive, busy)))
    assert int(client.call("pid")) not in [process.pid for process in busy]


def test_a_dead_server_is_started_again_and_its_call_is_not_replayed(proxy, notes, tmp_path):
    proxy.configure(notes=notes)
    proxy.serve()
    client, bystander = proxy.connect("notes"), proxy.connect("notes")
    before = client.call("pid")
    with pytest.raises(McpError, match="was not repeated"):
        client.call("die", log=str(tmp_path / "log"))
    assert before != bystander.call("pid") == client.call("pid")
    assert (tmp_path / "log").read_text() == "called\n"


def test_each_client_gets_its_own_answers_progress_and_questions(proxy, sdk_notes, tmp_path):
    proxy.configure(notes=sdk_notes)
    proxy.serve()
    clients = {name: proxy.connect("notes", **answering(name)) for name in ("ada", "bob")}
    progress, calls = [], {}
    for name, client in clients.items():

        async def note(done, total, message, name=name):
            progress.append((name, Path(message).name))

        calls[name] = client.begin("hold", note, log=str(tmp_path / name))  # Both have the same request id.
    until(lambda: len(progress) == 2)
    assert sorted(progress) == [("ada", "ada"), ("bob", "bob")]
    assert "cannot tell which client" in clients["bob"].call("ask")

    cancel = CancelledNotification(params={"requestId": 1})
    (tmp_path / "bob").unlink()
    assert calls["bob"].result(90).content[0].text == str(tmp_path / "bob")
    clients["bob"].do("send_notification", ClientNotification(cancel))
    assert clients["ada"].call("ask") == "ada"
    assert (tmp_path / "ada").read_text() == "called\n"
    clients["ada"].do("send_notification", ClientNotification(cancel))
    until(lambda: (tmp_path / "ada").read_text() == "cancelled")
    calls["ada"].cancel()


def test_every_client_hears_that_the_tools_changed(proxy, sdk_notes):
    heard = []

    async def listen(message):
        heard.append(type(message.root))

    proxy.configure(notes=sdk_notes)
    proxy.serve()
    listener, actor = proxy.connect("notes", message_handler=listen), proxy.connect("notes")
    until(lambda: actor.call("grow") and ToolListChangedNotification in heard)
    assert "grown" in [tool.name for tool in listener.do("list_tools").tools]


@pytest.mark.parametrize("victim", ["proxy terminated", "proxy killed", "server killed"])
def test_no_child_is_left_behind(proxy, notes, victim):
    proxy.configure(notes=notes)
    process = proxy.serve()
    client = proxy.connect("notes")
    detached, family = psutil.Process(int(client.call("dig_in"))), proxy.descendants()
    assert detached in family
    if victim == "server killed":
        os.kill(int(client.call("pid")), signal.SIGKILL)
    elif victim == "proxy killed":
        process.kill()
    else:
        process.terminate()
        assert process.wait(60) == 0
        assert not any(map(alive, family))
    until(lambda: not any(map(alive, family)))


def test_a_server_that_never_starts_gives_an_error_and_is_ended(proxy):
    proxy.configure(mute={"command": "sleep", "args": ["300"], "connect_timeout": 0.2})
    proxy.serve()
    with pytest.raises(McpError, match=r"did not start within 0\.2 s"):
        proxy.connect("mute")
    until(lambda: not proxy.descendants())
