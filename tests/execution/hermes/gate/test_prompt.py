"""Approval where the conversation is, in the real Hermes: Telegram, the classic prompt and the TUI."""

import json
import re

import pytest

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.write.notices import WAKE
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.execution.write.records import Action, GatedCall, Order, Preview
from support.extensions import install_hermes_plugin
from support.gate import decided, shell, writes
from support.project import CHECK, LOOK, THE_REST, TWO_EDITS, make_project, state
from support.releases import IS_LATER
from support.telegram import STRANGER, Telegram, forwarded
from support.terminal import Terminal
from support.tui import TuiGateway
from support.waiting import until

pytestmark = pytest.mark.later
MAY_GO_ON = {"enabled": ["planner"], "entries": {"planner": {"allow_gateway_injection": True}}}


def error_in(result):
    """The gate's words, without what Hermes appends to a failed call."""
    return json.JSONDecoder().raw_decode(result)[0]["error"]


def test_telegram(stage, planner, monkeypatch, whole):
    monkeypatch.setenv("HERMES_HOME", str(stage.hermes.home))
    here, queue = make_project(stage.gate_all().workspace), WriteQueue(stage.hermes.home)
    before = state(here)
    stage.hermes.configure(plugins=MAY_GO_ON)

    def prompted(*rounds):
        count = len(chat.prompts())
        chat.send(stage.prompt(*rounds))
        return until(lambda: chat.prompts()[count:])[0]

    def says(text):
        return until(lambda: [sent["text"] for sent in chat.sent if text in sent.get("text", "")])[-1]

    with Telegram(stage.hermes, ()) as chat:
        # One press fixes a bug, and one command takes it back.
        prompt = prompted(LOOK, TWO_EDITS, CHECK, *THE_REST, Reply("Fixed"))
        assert any("+    return a + b" in sent["text"] or "+RATE = 5" in sent["text"] for sent in chat.sent)
        assert "authorized" in chat.press(prompt, "session", STRANGER)
        assert state(here) == before
        chat.press(prompt, "always")
        says("Fixed")
        looked, _, _, failed, _, passed, _ = stage.results()
        assert "?? untracked.txt" in looked and "wrong rate" in failed and "passed" in passed
        assert len(chat.prompts()) == 1 and "made.txt" in state(here) and "untracked.txt" not in state(here)
        (task,) = [receipt for receipt in stage.hermes.receipts() if receipt["capability"] == "workspace"]
        assert task["actor"] == "telegram user 42 (Operator)"
        assert "allowlist" not in (stage.hermes.home / "config.yaml").read_text()
        planner("undo", task["action"], "--apply")
        assert state(here) == before

        # The next turn is asked again. A long diff comes whole, and a reason reaches the model.
        prompted(writes("long.txt", "".join(f"line{n}\n" for n in range(900))), Reply("Understood"))
        assert says("line0") != says("line899")
        chat.send("/deny too long")
        says("Understood")
        whole(error_in(stage.results()[0]))
        assert state(here) == before

        # An approved overwrite runs, although the model has not read the file. Buttons answer only their own call.
        stale, prompt = chat.prompts()[-1], prompted(writes("untracked.txt", "replaced\n"), Reply("Replaced"))
        chat.press(stale, "deny")
        chat.press(prompt, "once")
        says("Replaced")
        assert (here / "untracked.txt").read_text() == "replaced\n"

        # Without buttons Hermes cuts its prompt at 200 characters, so the change is sent ahead of it.
        chat.has_buttons, count = False, len(chat.sent)
        chat.send(stage.prompt(writes("plain.txt", "context\n" * 25 + "the change\n"), Reply("Typed")))
        until(
            lambda: any(
                "in full above" in sent["text"].replace("\\", "") or "text\\_body" in sent["text"]
                for sent in chat.sent[count:]
            )
        )
        assert "+the change" in says("the change") and not (here / "plain.txt").exists()
        chat.send("/approve")
        says("Typed")
        assert (here / "plain.txt").exists()
        chat.has_buttons = True

        # With no answer it waits. Its buttons still answer it, and the work goes on by itself.
        stage.hermes.configure(approvals={"mode": "manual", "timeout": 1})
        stage.on(WAKE, writes("after.txt"), Reply("Resumed"))
        prompt = prompted(writes("late.txt"), shell("git push"), Reply("Waiting"))
        says("Waiting")
        assert len(queue.waiting()) == 2 and prompt == chat.prompts()[-1]
        chat.press(prompt, "session")
        says("Resumed")
        assert {"late.txt", "after.txt"} <= set(state(here))

        # An order is approved from the chat that it notified, by a command that the person typed.
        order = Order(
            id="1" * 16, request="Go", cwd=str(here), dry_run=False, time_limit_s=9, max_calls=1, state="waiting"
        )
        queue.orders.add(order)
        call = GatedCall(tool="memory", arguments={}, cwd=str(here), conversation=order.id, order=order.id)
        for text in ("+first", "+second"):
            queue.enter(action := Action.new(call, Preview(summary="call memory", text=text, risk="change"), 600))
        command = f"/planner approve {action.id}"
        chat.ask(command, answer="Nothing was done")
        queue.orders.change(order.id, notify="telegram")
        chat.ask(forwarded(command), answer="only the operator")
        chat.ask("/planner queue", answer="+second")
        assert queue.actions.find(action.id).state == "waiting"
        chat.ask(command, answer="Granted")
        assert queue.actions.find(action.id).decided_by == "telegram user 42 (Operator)"


def test_the_classic_prompt(stage, whole):
    here, queue = make_project(stage.gate_all().workspace), WriteQueue(stage.hermes.home)
    block = (
        "lambda args, **_: {'action': 'block', 'message': 'Not that.'} if 'tax.py' in args.get('command', '') else None"
    )
    install_hermes_plugin(stage.hermes, f"def register(ctx): ctx.register_hook('pre_tool_call', {block})")
    stage.hermes.configure(approvals={"mode": "manual", "timeout": 4})

    def choose(key, summary):
        # The packaging of 0.22.2 lacks Hermes's texts, and shows their keys.
        until(lambda: re.search("Allow once|approval.*once", terminal.screen.partition(summary)[2]))
        terminal.process.write(key)

    with Terminal(stage.hermes) as terminal:
        calls = [shell("cat tax.py"), shell("rm ignored.log"), writes("no.txt"), *TWO_EDITS, CHECK]
        terminal.type(stage.prompt(*calls, Reply("First answer")))
        choose(b"1", "run rm ignored.log")
        choose(b"3", "write no.txt")
        choose(b"2", "patch cart.py")
        terminal.wait_for("First answer")
        guarded, _, denied, _, _, checked = stage.results()
        assert "Not that." in guarded and "wrong rate" in checked
        whole(error_in(denied))
        assert not {"no.txt", "ignored.log"} & set(state(here)) and "+    return a + b" in terminal.screen

        stage.on(WAKE, Reply("Third answer"))
        terminal.type(stage.prompt(("memory", {"action": "add", "content": "Noted."}), Reply("Second answer")))
        terminal.wait_for("Second answer")
        (action,) = queue.waiting()
        decided(queue, action)
        terminal.wait_for("Third answer")
        whole(*(line for line in stage.last_heard().splitlines() if action.id in line))


SLOW_FIRST_EDIT = """
import time
def register(ctx):
    ctx.register_middleware("tool_request", lambda args, **_: time.sleep(0.4 * ("cart.py" in str(args))))
"""


def test_parallel_edits_are_asked_about_in_order_although_the_second_comes_first(stage):
    """Otherwise a later release's two calls wait for each other, for two minutes."""
    here = make_project(stage.gate_all().workspace)
    install_hermes_plugin(stage.hermes, SLOW_FIRST_EDIT)
    with TuiGateway(stage.hermes) as tui:
        session = tui.open_session(here)
        tui.call("prompt.submit", session_id=session, text=stage.prompt(TWO_EDITS))
        assert "cart.py" in until(tui.prompts)[0]["command"]
        tui.choose(session, "session")
        until(lambda: tui.answers(session))
    assert "a + b" in (here / "cart.py").read_text() and (here / "tax.py").read_text() == "RATE = 5\n"


def test_the_tui(stage, whole):
    here, queue = make_project(stage.gate_all().workspace), WriteQueue(stage.hermes.home)
    outside = here.parent / "outside.txt"
    stage.hermes.configure(plugins=MAY_GO_ON)

    def prompted(number):
        return until(lambda: tui.prompts()[number - 1 :])[0]

    with TuiGateway(stage.hermes) as tui:
        session = tui.open_session(here)
        reaching = shell(f"echo x > {outside} 2>/dev/null; true")
        calls = [shell("mkdir sub"), shell("cd sub"), shell("pwd"), reaching, reaching, shell("git push")]
        tui.call("prompt.submit", session_id=session, text=stage.prompt(*calls))
        assert prompted(1)["choices"] == ["once", "session", "always", "deny"]
        tui.choose(session, "session")
        # What the kernel refuses is asked about, although the command exits 0.
        whole(prompted(2)["command"])
        assert not outside.exists()
        tui.choose(session, "once")
        # A decision in the queue ends the prompt, and the turn goes on.
        assert "git push" in prompted(3)["command"] and outside.exists()
        decided(queue, queue.waiting()[0], "deny", "not yet")
        until(lambda: tui.answers(session))
        _, _, where, refused, _, pushed = stage.results()
        assert f"{here}/sub" in where
        whole(error_in(refused).partition(" Until then it printed")[0])
        whole(error_in(pushed))
        assert [approval.reason for approval in queue.approvals.where("1")] == ["its turn ended"]

        # The TUI shows ten lines of a command, and all of a description. Hermes asks as well about what it flags.
        calls = [writes(here / "long.txt", "context\n" * 12 + "the change\n"), shell(f"rm -rf {here}/long.txt")]
        tui.call("prompt.submit", session_id=session, text=stage.prompt(*calls))
        for number, shown in enumerate(["+the change", "Once runs this call", "delete"], 4):
            assert shown in prompted(number)["description"]
            tui.choose(session, "once")
        until(lambda: tui.answers(session)[1:])
        assert not (here / "long.txt").exists()

        # Under yolo nobody is asked, and the call is held. Where Hermes can, its approval starts the next turn.
        stage.hermes.configure(approvals={"mode": "off"})
        stage.on(WAKE, writes(here / "b.txt"), Reply("Resumed"))
        tui.ask(session, stage.prompt(writes(here / "a.txt")))
        assert len(tui.prompts()) == 6 and not (here / "a.txt").exists()
        stage.json("queue", "approve", queue.waiting()[0].id, "--workspace")
        if not IS_LATER:
            tui.ask(session, WAKE)
        until(lambda: "Resumed" in tui.answers(session))
        assert {"a.txt", "b.txt"} <= set(state(here)) and len(tui.answers(session)) == 4
