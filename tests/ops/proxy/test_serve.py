import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from mcp.types import CreateMessageResult, TextContent, ToolListChangedNotification

from hermes_planner.ops.proxy import health
from support.mcp_sdk import IS_2, McpError, http
from support.processes import alive
from support.varying import steady
from support.waiting import until

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def noting(heard):
    async def listen(message):
        heard.append(type(getattr(message, "root", message)))

    return {"message_handler": listen}


def tools(client):
    return [tool.name for tool in client.do("list_tools").tools]


@contextmanager
def by_hand(proxy, name):
    """Posts a message of a session, for what the SDK's client will not do on request."""
    with http.Client(trust_env=False, headers={"Authorization": proxy.settings.authorization}, timeout=60) as web:

        def post(method, params, id=None, **options):
            message = {"jsonrpc": "2.0", "method": method, "params": params} | ({} if id is None else {"id": id})
            return web.post(proxy.settings.url(name), json=message, **options)

        web.headers["Mcp-Session-Id"] = post("initialize", HELLO, 0).headers["Mcp-Session-Id"]
        yield post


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
            client.do("call_tool", "echo", {"text": "안녕 🙂\r\n\u2028" + "x" * 1_200_000}),
            client.do("read_resource", "note://first"),
            client.do("get_prompt", "greet", {"name": "Ada"}),
        ]

    assert everything(proxy.connect("notes")) == everything(proxy.connect_directly(sdk_notes))


def test_nothing_is_served_without_the_token_to_a_web_page_or_beyond_loopback(proxy, notes, snapshot):
    proxy.configure(notes=notes)
    process = proxy.serve()
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    with http.Client(trust_env=False, headers={"Accept": "application/json, text/event-stream"}) as web:
        for token in (b"", b"Bearer wrong", "Bearer é".encode()):
            assert (
                web.post(proxy.settings.url("notes"), json=request, headers={"Authorization": token}).status_code == 401
            )
        web.headers["Authorization"] = proxy.settings.authorization
        for origin in ("http://example.test", "null", "http://127.0.0.1:1", ""):
            assert web.post(proxy.settings.url("notes"), json=request, headers={"Origin": origin}).status_code == 403
        for body in ("{", "[]", "[" * 100_000, '{"id": [], "method": "ping"}'):
            assert web.post(proxy.settings.url("notes"), content=body).status_code == 400
        assert steady(web.post(proxy.settings.url("other"), json=request).text) == snapshot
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


def test_a_session_outlives_the_proxy_and_is_sent_to_reconnect_only_at_a_ping(proxy, sdk_notes):
    proxy.configure(notes=sdk_notes)
    first = proxy.serve()
    with by_hand(proxy, "notes") as post:
        first.terminate()
        first.wait(60)
        proxy.serve()
        events = post("tools/call", {"name": "grow"}, 1).text
        assert '"text": "grown"' in events
        # It has no stream of events, so they come with an answer.
        until(lambda: "tools/list_changed" in events + post("tools/list", {}, 2).text)
        assert post("ping", {}, 3).status_code == 404


def test_a_server_can_still_ask_a_client_that_gave_up_its_stream_while_the_proxy_was_away(proxy, sdk_notes, caplog):
    proxy.configure(notes=sdk_notes)
    proxy.serve()
    client = proxy.connect("notes", **answering("ada"))
    assert client.call("ask") == "ada"
    with caplog.at_level("DEBUG", "mcp.client.streamable_http"):
        proxy.kill()
        until(lambda: "max reconnection attempts" in caplog.text)
    proxy.serve()
    assert client.call("ask") == "ada"


def test_a_session_that_was_ended_or_made_up_is_not_found(proxy, notes):
    proxy.configure(notes=notes)
    proxy.serve()
    url, hello = proxy.settings.url("notes"), {"id": 0, "method": "initialize", "params": HELLO}
    with http.Client(trust_env=False, headers={"Authorization": proxy.settings.authorization}) as web:
        ended = web.post(url, json=hello).headers["Mcp-Session-Id"]
        assert web.delete(url, headers={"Mcp-Session-Id": ended}).status_code == 200
        for id in (ended, "0" * 32, "a.5b5d"):
            asked = web.post(url, json={"id": 1, "method": "tools/list"}, headers={"Mcp-Session-Id": id})
            assert asked.status_code == 404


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
    refused = clients["bob"].begin("ask")  # A 2.x server passes the error on, and a 1.x one makes a result of it.
    assert "cannot tell which client" in str(refused.exception(90) or refused.result())

    (tmp_path / "bob").unlink()
    assert calls["bob"].result(90).content[0].text == str(tmp_path / "bob")
    assert clients["ada"].call("ask") == "ada"
    (tmp_path / "ada").unlink()
    assert calls["ada"].result(90).content[0].text == str(tmp_path / "ada")


def test_a_call_ends_when_its_own_client_cancels_it_or_hangs_up(proxy, sdk_notes, tmp_path):
    proxy.configure(notes=sdk_notes)
    proxy.serve()
    first, second = tmp_path / "first", tmp_path / "second"
    with by_hand(proxy, "notes") as ada, by_hand(proxy, "notes") as bob, ThreadPoolExecutor() as threads:
        threads.submit(ada, "tools/call", {"name": "hold", "arguments": {"log": str(first)}}, 1)
        until(first.exists)
        bob("notifications/cancelled", {"requestId": 1})
        with pytest.raises(http.ReadTimeout):
            bob("tools/call", {"name": "hold", "arguments": {"log": str(second)}}, 1, timeout=1)
        until(lambda: second.exists() and second.read_text() == "cancelled")
        assert first.read_text() == "called\n"
        ada("notifications/cancelled", {"requestId": 1})
        until(lambda: first.read_text() == "cancelled")


def test_a_call_that_outlasts_its_timeout_blocks_neither_sampling_nor_idling(proxy, sdk_notes, tmp_path):
    proxy.configure(notes=sdk_notes | {"timeout": 1, "idle_timeout_seconds": 2})
    proxy.serve()
    ada, bob = (proxy.connect("notes", **answering(name)) for name in ("ada", "bob"))
    with pytest.raises(McpError, match="may have taken effect"):
        ada.call("hold", log=str(tmp_path / "log"))
    assert bob.call("ask") == "bob"
    assert (tmp_path / "log").read_text() == "cancelled"
    until(lambda: not proxy.descendants())


def test_a_server_that_is_stuck_in_an_overdue_call_is_replaced(proxy, notes, tmp_path):
    proxy.configure(notes=notes | {"timeout": 0.5})
    proxy.serve()
    ada, bob = proxy.connect("notes"), proxy.connect("notes")
    before = bob.call("pid")
    with pytest.raises(McpError, match="may have taken effect"):
        ada.call("hold", log=str(tmp_path / "log"))
    assert bob.call("pid") != before


def test_every_client_hears_that_the_tools_changed(proxy, sdk_notes):
    heard = []
    proxy.configure(notes=sdk_notes)
    proxy.serve()
    listener, actor = proxy.connect("notes", **noting(heard)), proxy.connect("notes")
    actor.call("grow")
    until(lambda: ToolListChangedNotification in heard)
    assert "grown" in tools(listener)


def test_clients_hear_of_a_restart_only_if_the_tools_differ(proxy, notes, tmp_path):
    heard = []
    proxy.configure(notes=notes | {"env": {"UPGRADED": str(tmp_path / "upgraded")}})
    proxy.serve()
    listener, actor = proxy.connect("notes", **noting(heard)), proxy.connect("notes")
    before = tools(listener)

    def restart():
        with pytest.raises(McpError):
            actor.call("die", log=str(tmp_path / "log"))
        actor.call("pid")

    restart()
    assert (tools(listener), heard) == (before, [])
    (tmp_path / "upgraded").touch()
    restart()
    until(lambda: heard == [ToolListChangedNotification])
    assert tools(listener) == [*before, "new"]


def test_a_server_that_is_starting_or_busy_has_its_tools_listed_at_once(proxy, notes, mcp, tmp_path):
    heard, slow, upgraded, log = [], tmp_path / "slow", tmp_path / "upgraded", tmp_path / "log"
    proxy.configure(notes=notes | {"env": {"WAIT_WHILE": str(slow), "UPGRADED": str(upgraded)}})
    mcp("share", "notes", "--apply")
    proxy.kill()
    slow.touch(), upgraded.touch()
    proxy.serve()
    client = proxy.connect("notes", **noting(heard))
    stored = tools(client)
    assert "pid" in stored and "new" not in stored
    slow.unlink()
    until(lambda: heard == [ToolListChangedNotification])
    held = client.begin("hold", log=str(log))
    until(log.exists)
    assert tools(proxy.connect("notes")) == [*stored, "new"]
    log.unlink()
    held.result(90)


def test_status_names_a_shared_server_that_no_longer_starts(proxy, notes, mcp, home, snapshot):
    proxy.configure(notes=notes | {"env": {"KEY": "${KEY}"}})
    (home / ".env").write_text("KEY=1\n")
    mcp("share", "notes", "--apply")
    (home / ".env").unlink()
    with pytest.raises(McpError, match="needs KEY"):
        proxy.connect("notes").call("pid")
    (problem,) = health.report(home).problems
    assert steady(problem) == snapshot


@pytest.mark.skipif(not IS_2, reason="only the 2.x client tries the sessionless protocol first")
def test_a_client_that_tries_the_newer_protocol_falls_back(proxy, notes):
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async def call():
        web = http.AsyncClient(headers={"Authorization": proxy.settings.authorization}, trust_env=False, timeout=60)
        async with web, Client(streamable_http_client(proxy.settings.url("notes"), http_client=web)) as client:
            return (await client.call_tool("arguments", {})).content[0].text

    proxy.configure(notes=notes | {"args": [*notes["args"], "word"]})
    proxy.serve()
    assert asyncio.run(call()) == "word"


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
