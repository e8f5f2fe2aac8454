"""A guess is offered where the operator's own history shows that it pays, and the replay counts what goes unused."""

import pytest

from benchmarks.reflection import export, reading, session
from hermes_planner.evals.rig.model import reads_unless_given
from support.files import write
from support.surfaces import READ
from support.tui import TuiGateway

ASK, GUESS = "what's on my todo list?", "read_file:words-of-its-name"
USED, UNUSED, CHAT = (ASK, [reading("todo.md")]), (ASK, []), ("thanks", [])


@pytest.fixture
def history(workspace, tmp_path):
    def history(*conversations, todo="Buy milk.\n", source="telegram"):
        write(workspace, {"todo.md": todo})
        sessions = [session(number, workspace, *turns, source=source) for number, turns in enumerate(conversations)]
        export(tmp_path / "history.jsonl", sessions)
        return tmp_path / "history.jsonl"

    return history


@pytest.mark.parametrize(
    ("conversations", "options", "offered"),
    [
        ([[USED]] * 12, {}, True),
        ([[USED]] * 5, {}, False),
        ([[USED]] * 12, {"source": "cron"}, False),
        ([[USED]] * 4 + [[UNUSED]] * 12, {}, False),
        ([[USED]] * 12 + [[UNUSED]] * 3, {"todo": "Buy milk.\n" * 400}, True),
        ([[USED]] * 12 + [[UNUSED, *[CHAT] * 30]] * 3, {"todo": "Buy milk.\n" * 400}, False),
    ],
    ids=["used", "too few", "by a job", "mostly unused", "short conversations", "carried through long ones"],
)
def test_a_guess_is_offered_only_where_it_pays(history, planner, conversations, options, offered):
    promotions = planner("reflect", history(*conversations, **options), "--json")["promotions"]
    assert [offer["capability"] for offer in promotions] == [GUESS] * offered


def test_the_replay_counts_briefed_and_unused_reads(history, planner):
    named, absent = "what does todo.md say?", ("what does gone.md say?", [])
    file = history([(named, [reading("todo.md")])], [(named, []), (named, [])], [USED, UNUSED, absent])
    counts = planner("replay", file, "--json")
    assert (counts["briefed_reads"], counts["unused_reads"]) == (2, 1)


def test_in_the_replay_a_read_that_goes_unused_demotes_itself_by_the_held_out_turns(history, folder, planner):
    write(folder, {"config.toml": "holdout = 0.5"})
    counts = planner("replay", history(*[[("what does todo.md say?", [])]] * 60), "--json")
    assert (counts["briefed_reads"], counts["unused_reads"]) == (40, 40)


def test_from_the_offer_to_a_saved_call_in_a_running_hermes(hermes, model, cli):
    write(hermes.workspace, {"todo.md": "Buy oat milk."})
    model.script = reads_unless_given("todo.md", "oat milk")
    hermes.configure_planner("deadline_ms = 30000")

    def model_calls():
        before = len(model.received)
        gateway.ask(gateway.open_session(hermes.workspace), ASK)
        return len(model.received) - before

    with TuiGateway(hermes, READ) as gateway:
        assert [model_calls() for _ in range(10)] == [2] * 10
        for command in (["setup", "--yes"], ["report"], ["reflect"]):
            assert f"  hermes planner promote {GUESS}\n" in cli(*command, env=hermes.environment()).stdout
        assert cli("promote", GUESS, env=hermes.environment()).returncode == 0
        assert model_calls() == 1
