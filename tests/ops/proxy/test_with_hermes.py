import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_planner.evals.rig.model import Reply
from hermes_planner.ops.proxy import health
from support.bare_python import BarePython
from support.mcp_sdk import McpError
from support.tui import TuiGateway
from support.varying import steady
from support.waiting import until


@pytest.fixture(autouse=True)
def tools_are_offered_by_name(hermes):
    hermes.configure(tools={"tool_search": {"enabled": "off"}})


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
    # Later releases also hand a server their session's board, which a shared one does not get.
    return re.sub(r'\\"HERMES_KANBAN_BOARD\\": [^,]*,\\n *', "", request["messages"][-1]["content"]), tools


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
            previews.append(mcp("share", "notes"))
        return obey(request)

    model.script = preview_while_running
    hermes.run("chat", "-Q", "-q", '["surroundings", {}]')
    result, tools = seen_by(model)
    assert "<plum>" in result and "private" not in result and tools
    assert "own copies running: 1" in previews[0] and "Sharing would cost" in previews[0]

    model.script = obey
    service = proxy.serve(env=hermes.environment())
    mcp("share", "notes", "--apply")
    assert hermes.run("config", "set", "display.compact", "true").returncode == 0  # Hermes rewrites the whole file.
    with TuiGateway(hermes) as gateway, ThreadPoolExecutor() as pool:
        session = gateway.open_session(hermes.workspace)

        def call(tool, **arguments):
            return gateway.ask(session, json.dumps([tool, arguments]))

        call("surroundings")
        assert seen_by(model) == (result, tools)
        assert [server["name"] for server in health.ask(proxy.settings)["servers"]] == ["notes"]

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
    assert re.search(r'\bcommand"?: ', restored) and "${WORD}" in restored and "compact: true" in restored
    assert "hermes-planner/" not in restored and "plum" not in restored


def test_after_a_reboot_the_first_turn_has_the_tools_of_a_server_that_is_still_starting(
    hermes, model, notes, proxy_of, tmp_path
):
    """On the bare Python of later releases, across an update, and with no flag set."""
    bare, slow, proxy = BarePython(tmp_path / "install"), tmp_path / "slow", proxy_of(hermes.home)
    bare.adopt(hermes)
    hermes.configure(mcp_servers={"notes": notes | {"env": {"WAIT_WHILE": str(slow)}}})
    shared = hermes.run("planner", "mcp", "share", "notes", "--apply")
    assert shared.returncode == 0, shared.stdout + shared.stderr
    proxy.kill()
    bare.update()
    slow.touch()

    def let_it_start(request):
        slow.unlink(missing_ok=True)
        return obey(request)

    model.script = let_it_start
    answer = hermes.run("-z", '["pid", {}]').stdout
    assert "mcp__notes__pid" in json.dumps(model.requests[0]["tools"])
    assert any(f'"{process.pid}"' in answer for process in proxy.descendants())
    assert health.report(hermes.home).problems == []
    until(lambda: health.ask(proxy.settings)["servers"][0]["clients"] == 0)


def test_a_cloned_profile_gets_its_own_secrets_and_then_its_own_proxy(hermes, model, notes, cli, proxy_of, snapshot):
    hermes.configure(mcp_servers={"notes": notes | {"args": [*notes["args"], "${WORD}"]}}, mcp_discovery_timeout=90)
    (hermes.home / ".env").write_text("WORD=plum\n")
    clone = hermes.home / "profiles" / "work"
    original, copy = proxy_of(hermes.home), proxy_of(clone)
    cli("mcp", "share", "notes", "--apply", env=hermes.environment() | {"WORD": "plum"}, check=True)
    assert hermes.run("profile", "create", "work", "--clone", "--no-alias").returncode == 0
    (clone / ".env").write_text("WORD=quince\n")

    model.script = obey
    assert "quince" in hermes.run("-p", "work", "chat", "-Q", "-q", '["arguments", {}]').stdout
    with pytest.raises(McpError, match="cannot tell which profile"):
        original.connect("notes")
    assert list(map(steady, health.report(clone).problems)) == snapshot

    shutil.copytree(hermes.data, clone / "plugin-data" / "planner")  # As `--clone-all` does.
    cli("mcp", "share", "--apply", env=hermes.environment() | {"HERMES_HOME": str(clone)}, check=True)
    assert copy.settings.port != original.settings.port and copy.settings.token != original.settings.token
    assert [each.connect("notes").call("arguments") for each in (original, copy)] == ["plum", "quince"]
    assert health.report(clone).problems == health.report(hermes.home).problems == []
