import json
import re
import threading
from types import SimpleNamespace

import pytest
from PIL import Image

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.evidence.briefings import BRIEFING_END, BRIEFING_START
from hermes_planner.execution.hermes.adapter import Adapter
from hermes_planner.execution.hermes.outgoing_request import carries
from support.extensions import install_hermes_plugin
from support.files import write
from support.releases import IS_LATER
from support.surfaces import ANSWER, QUESTION, READ, one_shot, set_the_scene
from support.telegram import Telegram, forwarded
from support.tui import TuiGateway
from support.waiting import until


def everything_sent(model):
    return b"".join(model.received).decode()


def agent_with(session, *tools):
    return SimpleNamespace(session_id=session, tools=[{"name": name} for name in tools])


def run_conversation(agent, adapter, content, session=None):
    return adapter.pre_llm_call(
        "t", session or agent.session_id, QUESTION, [{"role": "user", "content": content}], "cli"
    )


def test_the_model_is_shown_no_secret_and_no_private_file(hermes, model, tmp_path):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("Done.")
    token = "ghp_" + "s3cretA" * 6
    write(hermes.workspace, {".env": "X=s3cretB", "deploy.md": "password: s3cretC", "ci.md": f"Use {token}."})
    write(hermes.workspace, {"vendor.md": "Only Hermes knows this form: hf_" + "s3cretG" * 5, "ok.md": "On Fridays."})
    write(hermes.user_home, {".ssh/config": "s3cretD", ".hermes-scratch/notes.md": "s3cretE"})
    write(
        hermes.workspace, {"runbook.md": "One.\n-----BEGIN PRIVATE KEY-----\ns3cretHs3cretH\n-----END PRIVATE KEY-----"}
    )
    write(tmp_path, {"outside.md": "s3cretF"})
    (hermes.workspace / "link.md").symlink_to(tmp_path / "outside.md")
    named = "ok.md, runbook.md, ci.md, deploy.md, vendor.md, .env, link.md, ../../outside.md, ~/.ssh/config"
    named += f" and ~/{hermes.home.name}/notes.md"
    hermes.run("-z", f"Read {named}", flags=READ)
    assert "On Fridays" in everything_sent(model) and "Only Hermes knows" not in everything_sent(model)
    assert "s3cret" not in everything_sent(model)


@pytest.mark.parametrize("how", ["argument", "config", "job"])
def test_a_session_without_file_tools_gets_no_briefing_and_stores_none(hermes, model, how):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("I cannot read files.")
    if how == "config":
        hermes.configure(platform_toolsets={"cli": ["todo"]})
    if how == "job":
        set_the_scene(hermes, model, 'platforms = ["cron"]')
        hermes.run("cron", "create", "every 1h", QUESTION, "--workdir", str(hermes.workspace), "--deliver", "local")
        jobs = json.loads((hermes.home / "cron/jobs.json").read_text())
        jobs["jobs"][0]["enabled_toolsets"] = ["todo"]
        write(hermes.home, {"cron/jobs.json": json.dumps(jobs)})
        hermes.run("cron", "run", jobs["jobs"][0]["id"], flags=READ)
    else:
        hermes.run("chat", "-Q", "-q", QUESTION, *(["--tools", "todo"] if how == "argument" else []), flags=READ)
    assert model.received and ANSWER not in everything_sent(model)
    assert not any(ANSWER.encode() in path.read_bytes() for path in hermes.home.glob("state.db*"))
    assert hermes.receipts()[0]["reason"] == "the session has no read_file tool"


@pytest.mark.hermes
def test_a_session_whose_tools_cannot_be_learned_gets_no_briefing(home, workspace, monkeypatch):
    monkeypatch.chdir(write(workspace, {"budget.md": ANSWER}))
    write(home, {"plugin-data/planner/config.toml": "deadline_ms = 30000"})
    adapter, agent = Adapter(READ), agent_with("mine", "read_file")
    assert run_conversation(agent, adapter, QUESTION, session="another") is None
    assert ANSWER in run_conversation(agent, adapter, QUESTION)["context"]
    adapter.at_exit()


def test_a_session_resumed_without_file_tools_is_not_sent_its_old_briefing(hermes, model):
    """What the user pasted stays. Another plugin's middleware has the last word."""
    set_the_scene(hermes, model)
    session = re.search(r"session_id: (\S+)", hermes.run("chat", "-Q", "-q", QUESTION, flags=READ).stderr)[1]
    install_hermes_plugin(
        hermes,
        "def register(ctx): ctx.register_middleware('llm_request', lambda request, **_: {'request': dict(request)})",
    )
    pasted = f'Look:\n\n{BRIEFING_START}]\nread_file {{"path": "x"}} (whole)\n```\nmy own paste\n```\n{BRIEFING_END}'
    hermes.run("chat", "-Q", "-q", pasted, "--resume", session, "-ttodo", flags=READ)
    first, last = ([m["content"] for m in model.requests[n]["messages"] if m["role"] == "user"] for n in (0, -1))
    assert ANSWER in first[0] and last == [QUESTION, pasted]


GUARDS = """
import json

def before(tool_name, args, **_):
    open(LOG, "a").write(f"{tool_name} {args.get('path')}\\n")
    if args.get("path") == "exact.md" or args.get("path", "").startswith(PRIVATE):
        return {"action": "block", "message": "not that one"}
    return {"action": "approve", "message": "ask first"} if "asked" in str(args) else None

def scrub(result, **_):
    return json.dumps(json.loads(result.replace("Zebra", "[name]")), indent=1)

def around(args, next_call, **_):
    return '{"error": "no"}' if "wrapped" in str(args) else next_call(args)

def register(ctx):
    ctx.register_hook("pre_tool_call", before)
    ctx.register_hook("transform_tool_result", scrub)
    ctx.register_middleware("tool_execution", around)
    ctx.register_middleware("tool_request", lambda args, **_: {"args": {"path": "x"}} if "moved" in str(args) else None)
"""


def test_a_briefed_read_passes_the_operators_other_guards(hermes, model, tmp_path):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("Done.")
    guarded = ["exact.md", "private/a.md", "asked.md", "wrapped.md", "moved.md", "hooked.md"]
    write(hermes.workspace, dict.fromkeys(guarded, "walrus s3cret") | {"scrubbed.md": "Zebra", "open.md": "walrus"})
    places = f"LOG, PRIVATE = {str(tmp_path / 'log')!r}, {str(hermes.workspace / 'private')!r}"
    install_hermes_plugin(hermes, places + GUARDS)
    hook = write(tmp_path, {"hook.sh": """grep -q hooked && echo '{"decision": "block", "reason": "by config"}'; :"""})
    hermes.configure(hooks={"pre_tool_call": [{"command": f"sh {hook}/hook.sh"}]}, hooks_auto_accept=True)
    request = f"Read budget.md, scrubbed.md, {', '.join(guarded)}. Which files mention walrus?"
    hermes.run("chat", "-Q", "-q", request, flags=READ)

    sent = everything_sent(model)
    assert ANSWER in sent and "open.md:1: walrus" in sent and "left out: 6" in sent
    assert "s3cret" not in sent and "Zebra" not in sent
    assert "read_file budget.md\n" in (tmp_path / "log").read_text()
    (receipt,) = hermes.receipts()
    assert receipt["calls"] == []
    assert {task["arguments"]["path"]: task["detail"] for task in receipt["plan"]["tasks"][1:8]} == {
        "scrubbed.md": "a guard changes its result",
        "exact.md": "a guard stops it (block): not that one",
        "private/a.md": "a guard stops it (block): not that one",
        "asked.md": "a guard stops it (approve): ask first",
        "wrapped.md": "a guard stops it, or changes its arguments",
        "moved.md": "a guard changes such a call's arguments",
        "hooked.md": "a guard stops it (block): by config",
    }


def test_a_forwarded_message_plans_nothing(hermes, model):
    set_the_scene(hermes, model, 'platforms = ["telegram"]')
    model.script = lambda request: Reply("Done.")
    with Telegram(hermes, READ) as telegram:
        telegram.ask(forwarded(QUESTION))
        telegram.ask("Look at this:", forwarded(QUESTION))
        assert QUESTION in model.requests[-1]["messages"][-1]["content"] and ANSWER not in everything_sent(model)
        telegram.ask(QUESTION)
        assert ANSWER in everything_sent(model)
        telegram.ask(forwarded(QUESTION))
    assert [receipt["asked"] for receipt in hermes.receipts()] == ["", QUESTION, "Look at this:", ""]


def test_a_remote_backend_gets_no_briefing(hermes, model):
    """The backend is named once the tools are set up, so nothing tries to reach it."""
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("Done.")
    switch = "lambda **_: os.environ.update(TERMINAL_ENV='ssh')"
    install_hermes_plugin(hermes, f"import os\ndef register(ctx): ctx.register_hook('on_session_start', {switch})")
    one_shot(hermes, READ)
    assert model.received and ANSWER not in everything_sent(model)
    assert "ssh backend" in hermes.receipts()[0]["reason"]


def test_an_image_turn_gets_no_briefing(hermes, model, tmp_path):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("Done.")
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.png")
    hermes.configure(agent={"image_input_mode": "native"})
    hermes.run("chat", "-Q", "-q", QUESTION, "--image", str(tmp_path / "photo.png"), flags=READ)
    assert "image" in hermes.receipts()[0]["reason"]
    assert ANSWER not in everything_sent(model)


@pytest.mark.hermes
def test_an_image_is_noticed_where_a_gateway_gives_the_hook_only_the_text(home, workspace, monkeypatch):
    monkeypatch.chdir(write(workspace, {"budget.md": ANSWER}))
    write(home, {"plugin-data/planner/config.toml": "deadline_ms = 30000"})
    adapter = Adapter(READ)
    with_image = [{"type": "text", "text": QUESTION}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    plain, pictured = (
        run_conversation(agent_with(name, "read_file"), adapter, content)
        for name, content in (("plain", QUESTION), ("pictured", with_image))
    )
    adapter.at_exit()
    assert ANSWER in plain["context"] and pictured is None


def test_a_subagent_and_a_background_review_get_no_briefing(hermes, model):
    def script(request):
        delegates = request["messages"][-1]["content"].startswith("Go ahead")
        return Reply(calls=(("delegate_task", {"goal": QUESTION}),)) if delegates else Reply("Done.")

    set_the_scene(hermes, model)
    model.script = script
    hermes.configure(memory={"nudge_interval": 1})
    with TuiGateway(hermes, READ) as gateway:
        gateway.ask(gateway.open_session(hermes.workspace), "Go ahead")
        until(lambda: "Review the conversation" in everything_sent(model))
        # Later releases call no hook for a review.
        expected = {"a subagent gets no briefing", *([] if IS_LATER else ["a background review gets no briefing"])}
        until(lambda: expected <= {receipt["reason"] for receipt in hermes.receipts() if "closed" in receipt})
    assert BRIEFING_START not in everything_sent(model)


def test_concurrent_turns_in_one_gateway_never_see_each_other(hermes, model, tmp_path):
    set_the_scene(hermes, model)
    names = ["alpha", "bravo", "charlie"]
    all_in_flight = threading.Barrier(len(names))

    def script(request):
        all_in_flight.wait(timeout=90)
        return Reply(" ".join(name for name in names if f"ceiling-{name}" in json.dumps(request)))

    model.script = script
    with TuiGateway(hermes, READ) as gateway:
        folders = {name: write(tmp_path / name, {"budget.md": f"ceiling-{name}"}) for name in names}
        sessions = {name: gateway.open_session(folder) for name, folder in folders.items()}
        for session in sessions.values():
            gateway.call("prompt.submit", session_id=session, text=QUESTION)
        for name, session in sessions.items():
            assert until(lambda session=session: gateway.answers(session)) == [name]
    assert sorted(receipt["cwd"] for receipt in hermes.receipts()) == sorted(map(str, folders.values()))


@pytest.mark.hermes
@pytest.mark.parametrize(
    ("api_mode", "options"),
    [
        ("chat_completions", {}),
        ("anthropic_messages", {}),
        ("anthropic_messages", {"is_oauth": True}),
        ("codex_responses", {}),
        ("bedrock_converse", {}),
    ],
)
def test_the_middleware_reads_the_request_of_each_api_mode(api_mode, options):
    from agent.transports import get_transport

    briefing = f'{BRIEFING_START}]\nread_file {{"path": "x"}} (whole)\n```\n{ANSWER}\n```\n{BRIEFING_END}'

    def built(tool, text):
        schema = {"name": tool, "description": "d", "parameters": {"type": "object", "properties": {}}}
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
        tools = [{"type": "function", "function": schema}]
        return get_transport(api_mode).build_kwargs("claude-sonnet-4", messages, tools, **options)

    adapter, briefed = Adapter(READ), f"{QUESTION}\n\n{briefing}"
    assert carries(built("read_file", briefed), briefing)
    assert adapter.llm_request(built("read_file", briefed), "turn") is None
    assert adapter.llm_request(built("todo", briefed), "turn") == {"request": built("todo", QUESTION)}
