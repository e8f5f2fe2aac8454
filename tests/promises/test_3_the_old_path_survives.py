import subprocess
import threading

import pytest

from hermes_planner import Layer, hookimpl
from hermes_planner.evals.rig.model import reads_unless_given
from support.extensions import install_extension
from support.files import write
from support.surfaces import ANSWER, QUESTION, READ, SHADOW, one_shot, set_the_scene
from support.tui import TuiGateway
from support.waiting import until

STAGES = ["config", "host", "evidence", "planner", "policy", "shadow", "receipts", "worker", "briefing"]
CAUSES = {"exception": {"error"}, "exit": {"error"}, "hang": {"deadline"}}
FAULTS = {f"{stage} {fault}": cause for stage in STAGES for fault, cause in CAUSES.items()} | {
    "planner cycle": {"plan"},
    "planner nonsense": {"plan"},
    "worker dead": {"worker"},
    "worker frozen": {"worker", "deadline"},
}


def assert_the_old_path_was_taken(model, question=QUESTION, answer=ANSWER):
    first, second = (request["messages"] for request in model.requests)
    assert first[-1] == {"role": "user", "content": question}
    assert second[:-2] == first and [message["role"] for message in second[-2:]] == ["assistant", "tool"]
    assert answer in second[-1]["content"]


class Conversation:
    """Each turn asks about a file of its own, so that none is held from an earlier one."""

    def __init__(self, hermes, model, gateway):
        self._hermes, self._model, self._gateway = hermes, model, gateway
        files = {f"budget{number}.md": f"{number + 100} EUR" for number in range(3 * len(FAULTS))}
        self._files = iter(files.items())
        self._session = gateway.open_session(write(hermes.workspace, files))

    def ask(self, sabotage="", deadline_ms=30000):
        self._hermes.configure_planner(f"deadline_ms = {deadline_ms}\nholdout = 0")
        (self._hermes.home / "sabotage").write_text(sabotage)
        path, self.answer = next(self._files)
        self.question = f"What is the ceiling in {path}?"
        self._model.received.clear()
        self._model.script = reads_unless_given(path, self.answer)
        assert self.answer in self._gateway.ask(self._session, self.question)

    def receipt(self):
        """The newest turn's, once it is closed."""
        closed = until(lambda: [r for r in self._hermes.receipts() if r["asked"] == self.question and "closed" in r])
        assert len(closed) == 1
        return closed[0]


@pytest.mark.parametrize("flags", [READ, SHADOW], ids=["read", "shadow"])
def test_the_old_path_survives_every_fault_in_every_stage(hermes, model, flags):
    """One long-lived Hermes takes them all, with a sound turn after each to show that the layer recovers."""
    hermes.configure_planner("deadline_ms = 30000\nholdout = 0")
    install_extension(hermes, "saboteur")
    reached = [fault for fault in FAULTS if flags == READ or not fault.startswith(("worker", "briefing"))]
    when_sound = ("brief", 1) if flags == READ else ("shadow", 2)
    with TuiGateway(hermes, flags) as gateway:
        conversation = Conversation(hermes, model, gateway)
        conversation.ask()
        conversation.receipt()
        for fault in reached:
            if fault == "config hang":  # The short deadline must have been read before reading it is what hangs.
                conversation.ask(deadline_ms=1000)
                conversation.receipt()
            conversation.ask(fault, deadline_ms=1000 if fault.endswith(("hang", "frozen")) else 30000)
            assert_the_old_path_was_taken(model, conversation.question, conversation.answer)
            if not fault.startswith("receipts"):  # A broken store cannot record that it is broken.
                receipt = conversation.receipt()
                assert (receipt["decision"], receipt["dry_run"], receipt["outcome"]) == ("fallback", True, "completed")
                assert receipt["cause"] in FAULTS[fault], fault
                assert [call["tool"] for call in receipt["calls"]] == ["read_file"]

            conversation.ask()
            assert (conversation.receipt()["decision"], len(model.received)) == when_sound, fault


@pytest.mark.parametrize("fault", ["planner exit", "planner hang"])
def test_a_one_shot_hermes_answers_and_exits_despite_a_fault(hermes, model, fault):
    set_the_scene(hermes, model)
    hermes.configure_planner("deadline_ms = 3000")
    install_extension(hermes, "saboteur")
    (hermes.home / "sabotage").write_text(fault)
    assert hermes.run("chat", "-Q", "-q", QUESTION, flags=READ).returncode == 0
    assert_the_old_path_was_taken(model)
    assert [receipt["decision"] for receipt in hermes.receipts()] == ["fallback"]


def test_the_turn_goes_on_at_the_deadline_and_does_not_wait_for_slow_work(home, workspace):
    begun, released, finished = (threading.Event() for _ in range(3))

    def slow(situation, evidence):
        begun.set()
        released.wait(10)
        finished.set()
        return evidence

    class Plugin:
        @hookimpl
        def evidence_sources(self):
            return [slow]

    write(home / "plugin-data/planner", {"config.toml": "deadline_ms = 200"})
    write(workspace, {"a.md": "the text"})
    with Layer(flags=READ, plugins=[Plugin()]) as layer, layer.begin("Read a.md", cwd=workspace) as turn:
        assert (turn.briefing, finished.is_set()) == ("", False)
        assert begun.wait(30)
        released.set()


def test_the_old_path_survives_a_broken_config(hermes, model):
    set_the_scene(hermes, model)
    hermes.configure_planner("deadline_ms = = 5")
    assert ANSWER in one_shot(hermes, READ)
    assert_the_old_path_was_taken(model)
    (receipt,) = hermes.receipts()
    assert receipt["cause"] == "config"
    assert "config.toml" in receipt["reason"] and "line 1" in receipt["reason"]


def test_on_a_full_disk_there_is_no_receipt_and_so_no_briefing(hermes, model):
    set_the_scene(hermes, model)
    fill = 'mount -t tmpfs -o size=4k tmpfs "$0" && echo "deadline_ms = 30000" > "$0/config.toml" && exec "$@"'
    on_a_full_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", fill, hermes.data]
    if subprocess.run([*on_a_full_disk, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no private mount")
    command = [*on_a_full_disk, hermes.executable, "chat", "-Q", "-q", QUESTION]
    run = subprocess.run(command, cwd=hermes.workspace, env=hermes.environment(*READ), capture_output=True, text=True)
    assert ANSWER in run.stdout
    assert_the_old_path_was_taken(model)
    assert "disk is full" in (hermes.home / "logs" / "errors.log").read_text()
