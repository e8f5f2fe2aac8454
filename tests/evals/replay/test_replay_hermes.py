"""Replay of a history that the real Hermes wrote."""

import json

from hermes_planner.evals.rig.model import Reply, reads_unless_given
from support.files import write
from support.terminal import Terminal
from support.waiting import until


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_replay_agrees_with_live_receipts_on_the_database_on_an_export_and_beside_a_running_hermes(
    hermes, model, cli, tmp_path
):
    def replay(*arguments):
        done = cli("replay", "--json", *arguments, env=hermes.environment())
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    def script(request):
        if request["messages"][-1]["role"] == "tool":
            return Reply("Finished looking.")
        return Reply(calls=(("read_file", {"path": "budget.md"}), ("terminal", {"command": "date -u"})))

    write(hermes.workspace, {"budget.md": "The ceiling is 4200.\n", "fees.md": "Mooring costs 31.\n"})
    hermes.configure_planner("deadline_ms = 30000")
    model.script = script
    assert hermes.run("chat", "-Q", "-q", "What is the ceiling in budget.md?", flags=("SHADOW",)).returncode == 0
    (live,) = json.loads(cli("receipts", "--json", env=hermes.environment()).stdout)

    before = contents(hermes.user_home)
    first = replay()
    assert contents(hermes.user_home) == before
    assert (first["turns"], first["model_calls"]) == (1, live["model_calls"])
    for name in ("precision", "recall", "avoidable_calls"):
        assert first[name] == live["scores"][name]
    for name, tally in live["scores"]["capabilities"].items():
        assert tally.items() <= first["capabilities"][name].items()
    assert first["missed"] == [{"capability": "machine_state", "subject": "clock", "count": 1}]

    assert hermes.run("sessions", "export", str(tmp_path / "export.jsonl")).returncode == 0
    assert replay(tmp_path / "export.jsonl") == first

    model.script = reads_unless_given("fees.md", "Mooring costs 31")
    with Terminal(hermes) as terminal:
        terminal.type("What does fees.md say?")
        terminal.wait_for("It is Mooring costs 31")
        second = until(lambda: (report := replay())["model_calls"] == 4 and report)
        assert (hermes.home / "state.db-wal").stat().st_size
        assert (second["turns"], second["sessions"], second["avoidable_calls"]) == (2, 2, 1)
        model.script = lambda request: Reply("Still answering.")
        terminal.type("Are you there?")
        terminal.wait_for("Still answering.")
