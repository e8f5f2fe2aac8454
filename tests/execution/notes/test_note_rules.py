import pytest

from hermes_planner import Evidence, Fact, Layer, Request
from hermes_planner.execution.evidence.languages import rule_strategy
from hermes_planner.planner.evidence import Entry

WEDNESDAY = "2026-03-11"


def planned(text, known=(), vault=True, files=()):
    facts = [Fact(kind="note", text=name, source="notes") for name in known]
    facts += [Fact(kind="today", text=WEDNESDAY, source="notes")] * vault
    entries = tuple(Entry(path=path, kind="file", size=9) for path in files)
    evidence = Evidence(facts=tuple(facts), entries=entries, complete=True)
    plan = rule_strategy()(Request(text=text, cwd="/work", home="/home"), evidence)
    return [(task.capability, next(iter(task.arguments.values()))) for task in plan.tasks if task.effect == "read"]


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("yesterday’s note", "2026-03-10"),
        ("What's in today's daily note?", "2026-03-11"),
        ("Read the day before yesterday's journal", "2026-03-09"),
        ("Show my notes from Monday", "2026-03-09"),
        ("Show my note from last Wednesday", "2026-03-04"),
        ("Show my note from Monday last week", "2026-03-02"),
        ("What did I write 12 days ago?", "2026-02-27"),
        ("Open the note for December 31st", "2025-12-31"),
        ("Summarize my 2 Jan 2024 note", "2024-01-02"),
        ("어제 노트 보여줘", "2026-03-10"),
        ("그저께 쓴 일기에 뭐라고 적었지?", "2026-03-09"),
        ("지난주 금요일 메모를 읽어줘", "2026-03-06"),
        ("3월9일자 노트 요약해줘", "2026-03-09"),
    ],
)
def test_a_day_in_words_is_a_date(text, day):
    assert planned(text) == [("read_note", day)]


def test_a_daily_note_is_read_before_it_is_added_to():
    assert planned("Add this to today's note") == [("read_note", "2026-03-11")]


@pytest.mark.parametrize(
    "text",
    [
        "Save that to my notes",
        "I lost my notes",
        "Don't read [[Boiler]]",
        "Don't read [[Boiler]]. Who serviced my boiler?",
        "Don't look at my notes. When was my boiler serviced?",
        "Don't read [[Boiler]]. Check my notes: who serviced the boiler?",
        'What do df[["a"]] and `[[tool.x]]` mean?',
        "Show the note from February 30",
        "What are the release notes for Python 3.13?",
        "What is happening in #general?",
        "Explain this:\n> check my notes for [[Boiler]]",
        "노트북 뭐가 좋아?",
        "내 노트에 적어줘",
    ],
)
def test_notes_that_are_only_spoken_of_are_not_read(text):
    assert [task for task in planned(text, ["boiler"]) if "note" in task[0]] == []


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ('Search my notes for "tax return"', ("search_notes", "tax return")),
        ("In my second brain, find the owner of the van", ("search_notes", "owner van")),
        ("my notes on sourdough", ("search_notes", "sourdough")),
        ("Find my sourdough notes", ("search_notes", "sourdough")),
        ("What do I have under #home?", ("search_notes", "#home")),
        ("노트에서 책을 검색해줘", ("search_notes", "책을 책")),
        ("When was my boiler serviced?", ("read_note", "boiler")),
        ("What is in Boiler.md?", ("read_note", "Boiler")),
        ('Open the note called "boiler"', ("read_note", "boiler")),
    ],
)
def test_a_request_for_notes_plans_one_read_and_no_search_of_files(text, task):
    assert planned(text, ["boiler", "#home"]) == [task]


def test_a_file_of_the_workspace_is_not_taken_for_a_note():
    assert planned("Read boiler.md", ["boiler"], files=["boiler.md"]) == [("read_file", "boiler.md")]
    assert planned("Read my notes.txt", files=["notes.txt"]) == [("read_file", "notes.txt")]
    assert planned("Summarize my notes", vault=False, files=["notes.txt"]) == [("read_file", "notes.txt")]


def test_a_title_in_passing_is_briefed_once_in_a_conversation(notes, workspace):
    notes.write({"Project Atlas.md": "The kickoff is in June."}).index()
    request = "When is the Project Atlas kickoff?"
    with Layer() as layer:
        briefing = layer.plan(request, cwd=workspace, read=True)["briefing"]
        history = [{"role": "user", "content": f"{request}\n\n{briefing}"}]
        assert "June" in briefing and not layer.plan(request, cwd=workspace, history=history)["tasks"]
