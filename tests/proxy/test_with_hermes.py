import json
from concurrent.futures import ThreadPoolExecutor

from hermes_planner.evals.rig.model import Reply
from hermes_planner.ops.proxy import health
from support.tui import TuiGateway
from support.waiting import until


def obey(request):
    """A model that makes the call which the user spells out, and repeats the result."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return Reply(last["content"])
    tool, arguments = json.loads(last["content"])
    return Reply(calls=((f"mcp__notes__{tool}", arguments),))


def seen_by(model):
    request = model.requests[-1]
    tools = [tool for tool in request["tools"] if tool["function"]["name"].startswith("mcp__")]
    return request["messages"][-1]["content"], tools


def test_hermes_sees_no_difference_outlives_server_and_proxy_and_repeats_no_call(
    hermes, model, sdk_notes, cli, proxy_of, tmp_path
):
    env = {"WORD": "${WORD}", "OTHER": "<${env:WORD}>", "A": "${NESTED}", "B": "${EMPTY}", "C": "${env:EMPTY}"}
    entry = sdk_notes | {"env": env, "tools": {"exclude": ["picture"]}}
    hermes.configure(mcp_servers={"notes": entry}, mcp_discovery_timeout=90)
    (hermes.home / ".env").write_text("WORD=plum\nNESTED=${env:WORD}\nEMPTY=\nTMP=/tmp\nUNRELATED_API_KEY=private\n")
    proxy, previews, died, held = proxy_of(hermes.home), [], tmp_path / "died", tmp_path / "held"

    def mcp(*arguments):
        return cli("mcp", *arguments, env=hermes.environment(), check=True).stdout

    def preview_while_running(request):
        if request["messages"][-1]["role"] == "tool":
            previews.append(mcp("share"))
        return obey(request)

    model.script = preview_while_running
    hermes.run("chat", "-Q", "-q", '["surroundings", {}]')
    result, tools = seen_by(model)
    assert "<plum>" in result and "private" not in result and tools
    assert "own copies running: 1" in previews[0] and "Sharing would cost" in previews[0]

    model.script = obey
    service = proxy.serve(env=hermes.environment())
    mcp("share", "--apply")
    assert hermes.run("config", "set", "display.compact", "true").returncode == 0  # Hermes rewrites the whole file.
    with TuiGateway(hermes) as gateway, ThreadPoolExecutor() as pool:
        session = gateway.open_session(hermes.workspace)

        def call(tool, **arguments):
            return gateway.ask(session, json.dumps([tool, arguments]))

        call("surroundings")
        assert seen_by(model) == (result, tools)
        assert [server["name"] for server in health.ask(proxy.settings)] == ["notes"]

        assert "was not repeated" in call("die", log=str(died))
        in_flight = pool.submit(call, "hold", log=str(held))
        until(held.exists)
        service.terminate()
        assert "was not repeated" in in_flight.result()
        service.wait(60)
        proxy.serve(env=hermes.environment())
        assert "once more" in call("echo", text="once more")
    assert died.read_text() == "called\n" and held.read_text() in ("called\n", "cancelled")

    mcp("unshare", "--apply")
    restored = (hermes.home / "config.yaml").read_text()
    assert " command: " in restored and "${WORD}" in restored and "compact: true" in restored
    assert "hermes-planner/" not in restored and "plum" not in restored
