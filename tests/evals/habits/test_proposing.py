import json

import pytest

from benchmarks.reflection import learning, reading
from hermes_planner.execution.layer import Layer
from support.files import write
from support.waiting import until

ASK = "How's the server doing?"
A, B, C = "ops/a.txt", "ops/b.txt", "ops/c.txt"


def paths(proposal):
    return [read["arguments"]["path"] for read in proposal["reads"]]


def live_turns(past, request, sessions):
    write(past.folder, {"config.toml": "deadline_ms = 30000"})
    with Layer(past.home, flags=["SHADOW"], plugins=()) as layer:
        for session in sessions:
            with layer.begin(request, cwd=past.workspace, session=session) as turn:
                turn.saw_model_call()
                turn.saw_tool_call("read_file", {"path": A})
    until(lambda: [receipt["outcome"] for receipt in past.receipts()] == ["completed"] * len(sessions))


def test_five_examples_plan_the_reads_of_a_new_wording_and_change_no_other_plan():
    figures = learning(skip=0, stray=0, others=["hello", "summarise other/o1.txt", "what time is it?"], seeds=2)
    assert figures["planned"] >= 0.85 and figures["precision"] >= 0.9
    assert (figures["unrelated_changed"], figures["near_changed"]) == (0, 0)


def test_it_takes_five_examples_and_proposing_changes_nothing(past):
    past.add(ASK, reading(A, B), times=4)
    assert past.proposed()["recipes"] == []
    past.add("hey, hows the SERVER doing", reading(f"./{B}"), [("terminal", {"command": f"cat {past.workspace}/{A}"})])
    (recipe,) = past.proposed()["recipes"]
    assert (sorted(paths(recipe)), recipe["support"], recipe["precision"]) == ([A, B], 5, 1)
    assert past.from_recipes(ASK) == {} and not past.folder.exists()


def test_precision_comes_only_from_turns_that_were_not_learned_from(past):
    # After two turns C looks usual. It is predicted for the third and the fourth, and made in neither.
    past.add(ASK, reading(A, B, C), times=2)
    past.add(ASK, reading(A, B), times=3)
    (recipe,) = past.recipes()
    assert (paths(recipe), recipe["predicted"], recipe["confirmed"], recipe["precision"]) == ([A, B], 8, 6, 0.75)


@pytest.mark.parametrize(
    "turns",
    [
        pytest.param([[reading(path)] for path in (A, B, C) * 3], id="other reads each time"),
        pytest.param([[reading(A)]] * 2 + [[]] * 2 + [[reading(A)]], id="wrong on later turns"),
        pytest.param([[reading(A)]] * 12 + [[]] * 3, id="a habit that has ended"),
        pytest.param([[[("terminal", {"command": "./refresh.sh"})], reading(A)]] * 5, id="a read after a write"),
        pytest.param([[[("write_file", {"path": A}), ("web_search", {"query": "x"})]]] * 5, id="no local read"),
        pytest.param([[reading(".env", "../history.jsonl", "gone.txt", "a\0b")]] * 5, id="reads that cannot run"),
    ],
)
def test_no_recipe_comes_of(past, turns):
    for steps in turns:
        past.add(ASK, *steps)
    assert past.recipes() == []


def test_what_the_planner_plans_already_needs_no_recipe(past):
    past.add(f"Summarise {A}", reading(A, B), times=5)
    assert list(map(paths, past.recipes())) == [[B]]
    past.store_all()
    assert past.recipes() == []


def test_words_that_lean_on_one_conversation_make_no_recipe(past):
    past.add_conversation(("Let us tidy up", []), *[("go on", [reading(A)])] * 6)
    assert past.recipes() == []


def test_not_reading_what_the_conversation_holds_counts_for_nothing(past):
    for _ in range(5):
        past.add_conversation((ASK, [reading(A)]), (ASK, []))
    assert [(recipe["turns"], recipe["support"], recipe["precision"]) for recipe in past.recipes()] == [(10, 5, 1)]


def test_only_a_number_that_varied_may_vary(past):
    for day in range(1, 6):
        past.add(f"Top 3 events of 2026-03-0{day}", reading(A))
    past.add("Ticket 7", reading(B), times=5)
    past.add("Ticket 8", reading(B))
    past.store_all()
    asked = ("Top 3 events of 2027-01-31", "Top 4 events of 2026-03-01", "Ticket 7", "Ticket 9")
    assert [list(past.from_recipes(request)) for request in asked] == [[A], [], [B], []]


def test_each_directory_has_its_own_recipe(past):
    past.add(ASK, reading(A), times=5)
    past.add(ASK, reading("b.txt"), times=5, cwd=past.workspace / "ops")
    assert {r["cwd"]: paths(r) for r in past.recipes()} == {
        str(past.workspace): [A],
        f"{past.workspace}/ops": ["b.txt"],
    }


def test_a_habit_is_learned_without_a_directory_and_never_from_a_job(past):
    search = ("search_files", {"pattern": "alerts", "path": "ops", "limit": 9})
    past.add("Evening round", reading(A), times=5, cwd=None, source="cron")
    past.add("Morning round", [*reading(A, ".env"), search], times=5, cwd=None, source="telegram")
    assert [recipe.clears_the_bar for recipe in past.reflection().recipes] == [True]
    past.store_all()
    assert past.from_recipes("Morning round") == {A: "brief", "ops": "brief"}
    assert "No alerts." in past.plan("Morning round", read=True)["briefing"]


def test_receipts_alone_are_enough(past):
    live_turns(past, ASK, "abcde")
    assert [(paths(recipe), recipe["support"]) for recipe in past.recipes()] == [([A], 5)]


def test_a_turn_in_both_the_receipts_and_the_history_counts_once(past):
    live_turns(past, ASK, ["s1", "s2", "s3"])
    past.add(ASK, reading(A), times=4)
    assert (past.reflection().turns, past.recipes()) == (4, [])


def test_a_long_request_is_known_by_its_start_in_the_receipts_and_in_the_history_alike(past):
    request = "Go over the tide tables. " + "Mind the currents. " * 200
    live_turns(past, request, ["s0", "s1", "s2"])
    past.add(request, reading(A), times=5)
    assert [(recipe["turns"], paths(recipe)) for recipe in past.recipes()] == [(5, [A])]


def test_a_secret_in_a_request_is_neither_shown_nor_stored_and_control_codes_stay_text(past):
    request = "Check the shop \x1b[2J with password=opensesame"
    past.add(request, reading(A), times=5)
    past.add("Once only, with password=opensesame \x1b[2J", reading(B))
    shown = past.run("reflect", past.file)[1] + json.dumps(past.proposed())
    past.store_all()
    assert "check the shop" in shown and "Once only" in shown and "\x1b" not in shown
    assert "opensesame" not in shown + (past.folder / "recipes.toml").read_text() + json.dumps(past.receipts())
    assert past.from_recipes(request) == {A: "brief"}


def test_a_session_whose_directory_can_be_no_path_counts_as_damaged(past):
    past.add(ASK, reading(A), times=5)
    past.add(ASK, reading(A), cwd="/srv/a\0b")
    assert (past.reflection().damaged_rows, past.recipes()[0]["turns"]) == (1, 5)


def test_an_empty_home_is_no_error_but_a_missing_file_is(past, snapshot):
    assert past.run("reflect")[0] == 0
    assert past.run("reflect", "/no/such.db") == snapshot
