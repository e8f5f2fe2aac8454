"""One Hermes keeps running throughout each test, so every change must reach it without a restart."""

import json

import pytest

from hermes_planner import Layer
from hermes_planner.evals.golden import suite
from hermes_planner.evals.rig.model import Reply
from hermes_planner.ops.cli import main
from support.files import write
from support.surfaces import ANSWER, QUESTION, READ, set_the_scene
from support.tui import TuiGateway
from support.waiting import until

FORCE = ("--force", "--reason", "a trial")


@pytest.fixture
def with_a_short_suite(hermes, tmp_path, monkeypatch):
    """The command, in this process and on one golden case. One run of all the shipped cases is enough."""
    short = suite.Suite(write(tmp_path / "cases", {"one.toml": '[cases.thanks]\nrequest = "Thanks"\n'}), tmp_path / "b")
    suite.run_suite(suite=short).accept()
    monkeypatch.setattr(suite, "SHIPPED", short)
    monkeypatch.setenv("HERMES_HOME", str(hermes.home))
    return lambda *arguments: main(arguments)


def is_briefed(hermes, model, gateway):
    """Asks in a new conversation, and waits for that turn's receipt to close."""

    def closed_turns():
        return sum(receipt["capability"] == "turn" and "closed" in receipt for receipt in hermes.receipts())

    before = closed_turns()
    model.received.clear()
    gateway.ask(gateway.open_session(hermes.workspace), QUESTION)
    until(lambda: closed_turns() > before)
    return ANSWER.encode() in model.received[0]


def changes(hermes):
    return [(r["decision"], r["rung"]) for r in hermes.receipts() if r["capability"] in ("read_file", "layer")][::-1]


def test_authority_widens_only_by_a_persons_command_one_rung_at_a_time(hermes, model, cli, with_a_short_suite):
    set_the_scene(hermes, model)

    def command(*arguments):
        done = cli(*arguments, env=hermes.environment())
        assert done.returncode == 0, done.stderr
        return done.stdout

    with TuiGateway(hermes, READ) as gateway:
        assert is_briefed(hermes, model, gateway)
        command("pause")
        assert not is_briefed(hermes, model, gateway)
        assert "paused" in hermes.receipts()[0]["reason"]
        command("resume")
        assert is_briefed(hermes, model, gateway)

        command("demote", "read_file")
        command("demote", "read_file")
        (hermes.data / "authority.toml").write_text('[rungs]\nread_file = "brief"\n')
        assert not is_briefed(hermes, model, gateway)
        assert with_a_short_suite("promote", "read_file", *FORCE) == 0
        assert not is_briefed(hermes, model, gateway)
        command("promote", "read_file", *FORCE)
        assert is_briefed(hermes, model, gateway)

        (hermes.data / "authority.toml").write_text("rungs = = 1")
        assert not is_briefed(hermes, model, gateway)
        assert ANSWER.encode() in model.received[-1]  # The agent read it itself.
    down, up = [("demote", "rehearse"), ("demote", "shadow")], [("promote", "rehearse"), ("promote", "brief")]
    assert changes(hermes) == [("pause", None), ("resume", None), *down, *up]

    turn = json.loads(command("receipts", "export").splitlines()[0])
    assert turn["turn"] and turn["session"] in hermes.run("sessions", "list").stdout


def test_authority_narrows_by_itself_and_a_good_record_does_not_widen_it_again(hermes, model):
    def earlier_turns(count, reads):
        """Most of the record comes from another process, as it would from a gateway beside this Hermes."""
        with Layer(hermes.home, flags=["SHADOW"]) as layer:
            for _ in range(count):
                with layer.begin(QUESTION, cwd=hermes.workspace) as turn:
                    turn.saw_model_call()
                    for path in reads:
                        turn.saw_tool_call("read_file", {"path": path})
            layer.flush(already_waited_s=-60)

    set_the_scene(hermes, model)
    earlier_turns(19, reads=[])
    with TuiGateway(hermes, READ) as gateway:
        assert is_briefed(hermes, model, gateway)

        set_the_scene(hermes, model, "holdout = 1")
        model.script = lambda request: Reply("I need no file for that.")
        assert not is_briefed(hermes, model, gateway)
        until(lambda: changes(hermes))

        set_the_scene(hermes, model)
        assert not is_briefed(hermes, model, gateway)
        earlier_turns(35, reads=["budget.md"])
        assert not is_briefed(hermes, model, gateway)
    assert changes(hermes) == [("demote", "rehearse")]
    assert not (hermes.data / "authority.toml").exists()
