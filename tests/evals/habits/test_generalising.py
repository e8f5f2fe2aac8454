import json
from datetime import date, timedelta

import pytest

from benchmarks.reflection import START, reading
from hermes_planner.evals.golden.suite import Suite, run_suite
from hermes_planner.execution.layer import Layer
from hermes_planner.ops.proposals.habits import Habits
from hermes_planner.planner.errors import Refusal
from support.files import write
from support.waiting import until

A, B, C = "ops/a.txt", "ops/b.txt", "ops/c.txt"
ROUND = ["morning round please", "do the morning round for me", "Morning round!", "time for the morning round"]
CLIENTS = ["acme", "globex", "initech", "hooli", "wonka"]


def teach_the_round(past, *steps):
    for request in [*ROUND, "let's start the morning round"]:
        past.add(request, *steps)


def learned(past, request):
    tasks = past.plan(request)["tasks"]
    return [(task["capability"], task["arguments"], task["verdict"]) for task in tasks if "recipe" in task["rule_id"]]


def test_a_habit_answers_to_other_words_and_not_to_its_words_in_another_sense(past):
    teach_the_round(past, reading(A))
    past.store_all()
    assert past.from_recipes("could you kick off our morning round?") == {A: "brief"}
    others = ["good morning", "I played a round of golf this morning", "skip the morning round", "no morning round"]
    assert [request for request in [*others, "delete the morning round"] if past.from_recipes(request)] == []


def test_a_topic_leads_to_its_file_across_conversations_until_other_turns_speak_against_it(past):
    asked = ["who installed the furnace?", "is the furnace under warranty", "furnace shows error F22 again"]
    for request in [*asked, "what pressure does the furnace need in winter", "how old is our furnace"]:
        past.add(request, reading(A))
    (recipe,) = past.recipes()
    assert (recipe["keywords"], recipe["precision"]) == (("furnace",), 1)
    past.store_all()
    assert past.from_recipes("when was the furnace last serviced?") == {A: "brief"}
    (past.folder / "recipes.toml").unlink()
    for word in ("blast", "glass", "solar", "electric"):
        past.add(f"how does a {word} furnace work?")
    assert past.recipes() == []


def test_a_word_of_the_request_picks_the_file_even_one_that_was_never_opened(past):
    write(past.workspace, {f"clients/{name}.md": name for name in [*CLIENTS, "Stark_Tools", "tyrell"]})
    for name in CLIENTS:
        past.add(f"status of {name}", reading(f"clients/{name}.md", A))
    past.store_all()
    assert past.from_recipes("Tyrell status, please") == {"clients/tyrell.md": "brief", A: "brief"}
    assert "Stark_Tools" in past.plan("what's the status of stark tools?", read=True)["briefing"]
    assert past.from_recipes("status of the moon") == past.from_recipes("status of ../../.env") == {}


def test_a_word_of_the_request_becomes_what_is_searched_for(past):
    for name in CLIENTS:
        past.add(f"any complaints from {name}?", [("search_files", {"pattern": name, "path": "ops"})])
    past.store_all()
    search = {"path": "ops", "pattern": "tyrell", "target": "content"}
    assert learned(past, "complaints from Tyrell") == [("search_files", search, "brief")]


@pytest.mark.parametrize(("form", "days_ago"), [("journal/%Y-%m-%d.md", 0), ("logs/%Y/%m/%d.txt", 1)])
def test_a_date_in_a_path_follows_the_calendar(past, form, days_ago):
    days = [date.fromtimestamp(START + number * 86_400) for number in range(5)]
    paths = [(day - timedelta(days_ago)).strftime(form) for day in [*days, date.today()]]
    write(past.workspace, dict.fromkeys(paths, "Entry"))
    for path in paths[:5]:
        past.add("what's on my plate?", reading(path))
    past.store_all()
    assert past.from_recipes("what is on my plate today") == {paths[-1]: "brief"}
    assert past.from_recipes("what's on my plate tomorrow?") == {}


def test_the_machine_and_a_skill_are_learned_like_files(past):
    write(past.home, {"skills/rounds/SKILL.md": "---\nname: rounds\ndescription: The morning round\n---\nBe brief."})
    teach_the_round(past, [("skill_view", {"name": "rounds"}), ("terminal", {"command": "df -h && free -m"})])
    past.store_all()
    assert sorted(map(str, learned(past, "run the morning round"))) == [
        str(("machine_state", {"part": "disk"}, "brief")),
        str(("machine_state", {"part": "memory"}, "brief")),
        str(("skill_view", {"name": "rounds"}, "brief")),
    ]


def test_accepting_all_takes_those_that_clear_the_bar_and_pass_the_cases(past, tmp_path):
    teach_the_round(past, reading(A))
    past.add("Good night", reading(B), times=5)
    past.add("tide tables", reading(A, B, C), times=2)
    past.add("tide tables", reading(A, B), times=3)
    write(tmp_path / "cases", {"talk.toml": f'[cases.quiet]\nrequest = "Good night"\nfiles = {{ "{B}" = "x" }}\n'})
    suite = Suite(tmp_path / "cases", tmp_path / "cases/baseline.json")
    run_suite(suite=suite).accept()
    outcomes = Habits(past.home, past.file, suite).accept_safe()
    assert sorted(isinstance(outcome, Refusal) for outcome in outcomes) == [False, True, True]
    assert [bool(past.from_recipes(r)) for r in ("morning round", "Good night", "tide tables")] == [True, False, False]


def live_turns(past, count, flags, path):
    write(past.folder, {"config.toml": "deadline_ms = 30000\nholdout = 0"})
    before = len(past.receipts())
    with Layer(past.home, flags=flags, plugins=()) as layer:
        for number in range(count):
            with layer.begin(ROUND[number % 4], cwd=past.workspace, session=f"{path}{before + number}") as turn:
                turn.saw_model_call()
                for opened in filter(None, [path]):
                    turn.saw_tool_call("read_file", {"path": opened})
    until(lambda: [r["outcome"] for r in past.receipts()][: count - 1] == ["completed"] * (count - 1))


def test_status_says_when_a_habit_waits_and_one_that_stops_paying_demotes_itself(past):
    def habits():
        part = json.loads(past.run("status", "--json")[1])["parts"]["habits"]
        return part["accepted"], part["waiting"]

    live_turns(past, 5, ["SHADOW"], A)
    assert habits() == (0, 1)
    past.store_all()
    assert habits() == (1, 0)
    live_turns(past, 20, ["SHADOW", "READ"], None)
    assert past.from_recipes("morning round") == {A: "brief"}
    live_turns(past, 40, ["SHADOW", "READ"], B)
    assert past.from_recipes("morning round") == {A: "rehearse"}


def test_replay_plans_each_turn_with_what_earlier_turns_taught_and_no_later_one(past):
    teach_the_round(past, reading(A))
    teach_the_round(past, reading(A))
    past.store_all()
    # The newest conversation stands first, and one row is damaged.
    past.file.write_text("{damaged\n" + "".join(reversed(past.file.read_text().splitlines(keepends=True))))
    report = json.loads(past.run("replay", past.file, "--json")[1])
    figures = {"without": 0, "with_learning": 5, "habits": 1, "planned": 5, "confirmed": 5, "precision": 1}
    assert (report["learning"], report["avoidable_calls"]) == (figures, 10)
    assert report["skipped"]["damaged_rows"] == past.proposed()["damaged_rows"] == 1


def test_a_request_that_only_shares_a_habits_words_does_not_start_it(past):
    past.add("do the morning round", reading("ops/a.txt"), times=6)
    past.store_all()
    others = ["good morning! round 2.7 up for me", "good morning, round this up", "good morning round 2.7 up"]
    assert [past.from_recipes(request) for request in others] == [{}] * 3
    assert past.from_recipes("Hi! Morning round, please.") == {"ops/a.txt": "brief"}


def test_a_habits_noun_is_not_the_same_word_as_an_order(past):
    past.add("evening check", reading(A), times=6)
    past.store_all()
    others = ["this evening check whether it rained", "this evening check the oven", "friday evening check if Jo rang"]
    assert [past.from_recipes(request) for request in others] == [{}] * 3
    usual = ["evening check please", "do the evening check if you can", "evening check now"]
    assert [past.from_recipes(request) for request in usual] == [{A: "brief"}] * 3
