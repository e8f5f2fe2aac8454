import json
import threading

import pytest
from PIL import Image

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.briefing import CLOSING, OPENING
from hermes_planner.execution.hermes.adapter import Adapter
from hermes_planner.execution.hermes.host import session_host
from hermes_planner.execution.hermes.wire import carries
from support.extensions import install_hermes_plugin
from support.files import write
from support.surfaces import ANSWER, QUESTION, READ, one_shot, set_the_scene
from support.tui import TuiGateway
from support.waiting import until


def everything_sent(model):
    return b"".join(model.received).decode()


def test_the_model_is_shown_no_secret_and_no_private_file(hermes, model, tmp_path):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("Done.")
    token = "ghp_" + "s3cretA" * 6
    write(hermes.workspace, {".env": "X=s3cretB", "deploy.md": f"Deploy on Fridays.\npassword: s3cretC\n{token}\n"})
    write(hermes.workspace, {"vendor.md": "Only Hermes knows this form: hf_" + "s3cretG" * 5})
    write(hermes.user_home, {".ssh/config": "s3cretD", ".hermes/notes.md": "s3cretE"})
    write(tmp_path, {"outside.md": "s3cretF"})
    (hermes.workspace / "link.md").symlink_to(tmp_path / "outside.md")
    named = "deploy.md, vendor.md, .env, link.md, ../../outside.md, ~/.ssh/config and ~/.hermes/notes.md"
    hermes.run("-z", f"Read {named}", flags=READ)
    assert "Deploy on Fridays" in everything_sent(model) and "Only Hermes knows" in everything_sent(model)
    assert "s3cret" not in everything_sent(model)


@pytest.mark.parametrize("how", ["argument", "config"])
def test_a_session_without_file_tools_gets_no_briefing_and_stores_none(hermes, model, how):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("I cannot read files.")
    if how == "config":
        hermes.configure(platform_toolsets={"cli": ["todo"]})
    hermes.run("chat", "-Q", "-q", QUESTION, *(["-ttodo"] if how == "argument" else []), flags=READ)
    assert model.received and ANSWER not in everything_sent(model)
    assert not any(ANSWER.encode() in path.read_bytes() for path in hermes.home.glob("state.db*"))
    assert hermes.receipts()[0]["reason"] == "the session has no read_file tool"


@pytest.mark.hermes
@pytest.mark.parametrize(
    ("platform", "enabled", "disabled"),
    [
        ("cli", ["debugging"], []),
        ("cli", ["hermes-cli"], ["debugging"]),
        ("cli", ["hermes-cli"], ["coding", "session_search"]),
        ("desktop", ["todo"], []),
        ("tui", ["hermes-webhook", "file"], []),
    ],
)
def test_the_guess_about_a_sessions_tools_is_what_hermes_works_out(home, platform, enabled, disabled):
    from toolsets import resolve_multiple_toolsets

    config = {"platform_toolsets": {"cli": enabled}, "agent": {"disabled_toolsets": disabled}}
    write(home, {"config.yaml": json.dumps(config)})
    # Hermes takes no core tool away for a disabled bundle.
    removed = resolve_multiple_toolsets([name for name in disabled if name != "coding"])
    tools = {"read_file", "search_files", "session_search"} & set(resolve_multiple_toolsets(enabled)) - set(removed)
    assert session_host(platform, None, None).tools == tools


def test_the_middleware_takes_a_briefing_out_when_the_guess_about_tools_was_wrong(hermes, model):
    """Hermes accepts an abbreviated option, which the first guess does not see. Another plugin has the last word."""
    set_the_scene(hermes, model)
    late = "lambda **_: ctx.register_middleware('llm_request', lambda request, **_: {'request': dict(request)})"
    install_hermes_plugin(hermes, f"def register(ctx): ctx.register_hook('on_session_start', {late})")
    model.script = lambda request: Reply("I cannot read files.")
    pasted = f'{QUESTION}\n\n{OPENING}]\nread_file {{"path": "x"}} (whole)\n```\nmy own paste\n```\n{CLOSING}'
    hermes.run("chat", "-Q", "-q", pasted, "--toolset", "todo", flags=READ)
    assert [request["messages"][-1]["content"] for request in model.requests] == [pasted]
    (receipt,) = hermes.receipts()
    assert receipt["dry_run"] and "taken out of the request" in receipt["reason"]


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
        adapter.pre_llm_call(name, name, QUESTION, [{"role": "user", "content": content}], "cli")
        for name, content in (("plain", QUESTION), ("pictured", with_image))
    )
    adapter.at_exit()
    assert ANSWER in plain["context"] and pictured is None


def test_a_subagent_and_a_background_review_get_no_briefing(hermes, model):
    def script(request):
        delegates = request["messages"][-1]["content"] == "Go ahead"
        return Reply(calls=(("delegate_task", {"goal": QUESTION}),)) if delegates else Reply("Done.")

    set_the_scene(hermes, model)
    model.script = script
    hermes.configure(memory={"nudge_interval": 1})
    with TuiGateway(hermes, READ) as gateway:
        gateway.ask(gateway.open_session(hermes.workspace), "Go ahead")
        expected = {"a subagent gets no briefing", "a background review gets no briefing"}
        until(lambda: expected <= {receipt["reason"] for receipt in hermes.receipts() if "closed" in receipt})
    assert OPENING not in everything_sent(model)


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

    briefing = f'{OPENING}]\nread_file {{"path": "x"}} (whole)\n```\n{ANSWER}\n```\n{CLOSING}'

    def built(tool, text):
        schema = {"name": tool, "description": "d", "parameters": {"type": "object", "properties": {}}}
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
        tools = [{"type": "function", "function": schema}]
        return get_transport(api_mode).build_kwargs("claude-sonnet-4", messages, tools, **options)

    adapter, briefed = Adapter(READ), f"{QUESTION}\n\n{briefing}"
    assert carries(built("read_file", briefed), briefing)
    assert adapter.llm_request(built("read_file", briefed), "turn", "session") is None
    assert adapter.llm_request(built("todo", briefed), "turn", "session") == {"request": built("todo", QUESTION)}
