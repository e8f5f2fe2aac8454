import signal
import subprocess
import threading

import pytest

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.receipts.store import ReceiptStore
from support.extensions import install_hermes_plugin
from support.releases import IS_LATER
from support.surfaces import ANSWER, QUESTION, READ, SHADOW, one_shot, set_the_scene
from support.terminal import Terminal
from support.tui import TuiGateway
from support.waiting import until


def outcomes(hermes):
    assert ReceiptStore(hermes.data).verify().problem is None
    return [receipt["outcome"] for receipt in hermes.receipts()]


@pytest.fixture
def stalled_model(model):
    released = threading.Event()
    yield lambda: setattr(model, "script", lambda request: Reply(str(released.wait(120))))
    released.set()


def test_one_receipt_when_the_provider_fails_and_hermes_leaves_by_os_exit(hermes, model):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("refused", status=400)
    one_shot(hermes, SHADOW)
    assert outcomes(hermes) == ["failed" if IS_LATER else "unknown"]  # 0.19.0 never says how that turn ended.


def test_a_turn_whose_end_hook_never_fires_is_closed_by_the_next(hermes, model):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("refused", status=400)
    with TuiGateway(hermes, READ) as gateway:
        session = gateway.open_session(hermes.workspace)
        gateway.ask(session, "Hello")
        model.script = lambda request: Reply("Done.")
        gateway.ask(session, QUESTION)
    assert outcomes(hermes) == ["completed", "failed"]
    if IS_LATER:
        assert hermes.receipts()[0]["decision"] == "brief" and ANSWER.encode() in model.received[-1]
        return
    # 0.19.0 joins the two messages and loses the briefing. The receipt must not claim that the model saw it.
    assert model.requests[-1]["messages"][-1]["content"] == f"Hello\n\n{QUESTION}"
    receipt = hermes.receipts()[0]
    assert (receipt["dry_run"], receipt["reason"]) == (True, "Hermes left the briefing out of the request")


def test_one_receipt_when_the_user_interrupts(hermes, model, stalled_model):
    set_the_scene(hermes, model)
    stalled_model()
    with Terminal(hermes, flags=READ) as terminal:
        terminal.type(QUESTION)
        until(lambda: model.received)
        terminal.process.sendintr()
        until(lambda: outcomes(hermes) != ["unknown"])
    assert outcomes(hermes) == ["interrupted"]


def test_the_receipt_is_on_disk_before_the_model_sees_the_briefing(hermes, model, stalled_model):
    set_the_scene(hermes, model)
    stalled_model()
    command = [hermes.executable, "-z", QUESTION]
    with subprocess.Popen(command, cwd=hermes.workspace, env=hermes.environment(*READ)) as process:
        try:
            until(lambda: model.received)
        finally:
            process.send_signal(signal.SIGKILL)
    assert outcomes(hermes) == ["unknown"]
    assert hermes.receipts()[0]["decision"] == "brief"


RELOADS = """
import threading
def register(ctx):
    def reload(**_):
        from hermes_cli.plugins import discover_plugins
        discover_plugins(force=True)
        print("threads:", sum(thread.name == "planner" for thread in threading.enumerate()), flush=True)
    ctx.register_hook("post_llm_call", reload)
"""


def test_one_receipt_and_one_layer_when_hermes_reloads_its_plugins_during_the_turn(hermes, model):
    set_the_scene(hermes, model)
    install_hermes_plugin(hermes, RELOADS)
    assert "threads: 1" in hermes.run("chat", "-Q", "-q", QUESTION, flags=READ).stdout
    assert outcomes(hermes) == ["completed"]
