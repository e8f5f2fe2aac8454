import subprocess

import pytest

from support.extensions import install_extension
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


def messages(model):
    """What the model was sent, apart from the system prompt."""
    return [request["messages"][1:] for request in model.requests]


def assert_the_old_path_was_taken(model):
    first, second = messages(model)
    assert first == [{"role": "user", "content": QUESTION}]
    assert [message["role"] for message in second] == ["user", "assistant", "tool"]
    assert ANSWER in second[-1]["content"]


def closed_receipts(hermes, count):
    until(lambda: sum("closed" in receipt for receipt in hermes.receipts()) >= count)
    return hermes.receipts()


@pytest.mark.parametrize("flags", [READ, SHADOW], ids=["read", "shadow"])
def test_the_old_path_survives_every_fault_in_every_stage(hermes, model, flags):
    """One long-lived Hermes takes them all, with a sound turn after each to show that the layer recovers."""
    set_the_scene(hermes, model)
    install_extension(hermes, "saboteur")
    orders, turns = hermes.home / "sabotage", 0
    reached = [fault for fault in FAULTS if flags == READ or not fault.startswith(("worker", "briefing"))]
    with TuiGateway(hermes, flags) as gateway:

        def ask():
            nonlocal turns
            turns += 1
            model.received.clear()
            session = gateway.open_session(hermes.workspace)
            assert ANSWER in gateway.ask(session, QUESTION)

        def sound_turn(deadline_ms):
            hermes.configure_planner(f"deadline_ms = {deadline_ms}")
            ask()
            return closed_receipts(hermes, turns)[0]

        sound_turn(30000)
        for fault in reached:
            waits = fault.endswith(("hang", "frozen"))
            if waits:
                # A turn must have read the short deadline before reading the config is what hangs.
                sound_turn(1000) if fault == "config hang" else hermes.configure_planner("deadline_ms = 1000")
            orders.write_text(fault)
            ask()
            assert_the_old_path_was_taken(model)
            if fault.startswith("receipts"):
                orders.write_text("")
                turns = len(hermes.receipts()) if not waits else turns
                hermes.configure_planner("deadline_ms = 30000")
                ask()
                newest = until(lambda: [r for r in hermes.receipts()[:1] if "closed" in r and "cause" not in r])[0]
                turns = len(hermes.receipts())
            else:
                receipt = closed_receipts(hermes, turns)[0]
                assert (receipt["decision"], receipt["dry_run"], receipt["outcome"]) == ("fallback", True, "completed")
                assert receipt["cause"] in FAULTS[fault], fault
                assert [call["tool"] for call in receipt["calls"]] == ["read_file"]
                orders.write_text("")
                newest = sound_turn(30000)
            assert newest["decision"] == ("brief" if flags == READ else "shadow"), fault
            assert len(model.received) == (1 if flags == READ else 2), fault


@pytest.mark.parametrize("fault", ["planner exit", "planner hang"])
def test_a_one_shot_hermes_answers_and_exits_despite_a_fault(hermes, model, fault):
    set_the_scene(hermes, model)
    hermes.configure_planner("deadline_ms = 3000")
    install_extension(hermes, "saboteur")
    (hermes.home / "sabotage").write_text(fault)
    assert hermes.run("chat", "-Q", "-q", QUESTION, flags=READ).returncode == 0
    assert_the_old_path_was_taken(model)
    assert [receipt["decision"] for receipt in hermes.receipts()] == ["fallback"]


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
