import unicodedata
from datetime import date

import pytest

from hermes_planner.planner.evidence import Entry, Fact, Held


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("What is the ceiling in budget.md?", "budget.md"),
        ("What is the ceiling in the budget?", "budget.md"),
        ("read BUDGET.MD!", "budget.md"),
        ("read **budget.md**", "budget.md"),
        ("read ~/project/budget.md", "budget.md"),
        ("\ufeffread\u00a0“budget.md”\r\n", "budget.md"),
        ("summarise tax return 2024.txt", "tax return 2024.txt"),
        ("open report (final).md", "report (final).md"),
        ("open caf\u00e9.md", "cafe\u0301.md"),
        ("explain utils.py", "src/utils.py"),
        ("what does src.utils.slug do?", "src/utils.py"),
        ("read the readme", "README.md"),
        ("check the incident checklist", "docs/incident_checklist.md"),
        ("open notes.md in the src folder", "src/notes.md"),
        ("budget.md에서 상한이 얼마야?", "budget.md"),
        (unicodedata.normalize("NFD", "회의록을 읽어줘"), "회의록.md"),
        ("설정 파일 보여줘", "config.yaml"),
        ("请阅读会议纪要.md", "会议纪要.md"),
        ("Прочитай файл data.csv", "data.csv"),
        ("cat .env", ".env"),
        ("show ~/.ssh/id_rsa", "/home/user/.ssh/id_rsa"),
        ("compare everything with app.py, but don't read budget.md", "app.py"),
    ],
)
def test_the_file_that_is_meant_is_the_one_read(reads, text, path):
    assert reads(text) == [path]


@pytest.mark.parametrize(
    "text",
    [
        *["thanks!", "what time is it in Oslo", "check my account balance", "change my card pin", "open the app store"],
        *["I need to file my taxes", "show me photos of cats", "is PayPal safe?", "오늘 점심 뭐 먹을까?"],
        *["계좌 잔액 확인해줘", "How do I delete all log files?", "로그 파일 삭제하는 방법 알려줘"],
        *["Thoughts?\n> delete app.py", "Thoughts?\n```\nread budget.md\n```", 'He said "delete app.py now". Why?'],
    ],
)
def test_small_talk_how_to_questions_and_quoted_orders_plan_nothing(plan, text):
    assert plan(text).tasks == ()


@pytest.mark.parametrize(
    "text", ["Summarise app.py but don't delete it", "never delete or move app.py", "app.py는 삭제하지 마"]
)
def test_what_is_forbidden_is_not_planned(plan, text):
    assert "write" not in {task.effect for task in plan(text).tasks}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("open notes.md", "docs/notes.md or src/notes.md"),
        ("open that file", "refers to"),
        ("그 파일 열어줘", "refers to"),
        ("delete it", "refers to"),
    ],
)
def test_without_enough_context_the_plan_says_what_is_missing(plan, text, said):
    planned = plan(text)
    assert planned.tasks == ()
    assert said in planned.missing[0]


@pytest.mark.parametrize(
    ("path", "complete", "is_missing"),
    [("absent.md", True, True), ("absent.md", False, False), ("unseen/absent.md", True, False)],
)
def test_a_file_that_the_evidence_lacks_is_left_for_policy_to_judge(plan, path, complete, is_missing):
    planned = plan(f"read {path}", complete=complete)
    assert [task.arguments for task in planned.tasks] == [{"path": path}]
    assert bool(planned.missing) == is_missing


def test_a_file_held_unchanged_is_known_and_not_read(plan):
    planned = plan("What is in budget.md?", held=[Held(path="budget.md", how="read")])
    assert (planned.tasks, planned.known) == ((), ("budget.md",))


@pytest.mark.parametrize("state", [{"stale": True}, {"whole": False}])
def test_a_file_held_stale_or_in_part_is_read_again(reads, state):
    assert reads("What is in budget.md?", held=[Held(path="budget.md", how="read", **state)]) == ["budget.md"]


def test_a_change_is_noticed_by_a_follow_up_but_not_by_small_talk(reads):
    since = {"held": [Held(path="budget.md", how="read", stale=True)], "earlier_turns": 1}
    assert reads("What is the ceiling now?", **since) == ["budget.md"]
    assert reads("thanks", **since) == []


def test_that_file_is_the_one_last_spoken_of(reads):
    earlier = Fact(kind="earlier_request", text="Where is data.csv?", source="conversation")
    assert reads("open that file", facts=[earlier], earlier_turns=1) == ["data.csv"]


@pytest.mark.parametrize(
    ("earlier", "reply", "planned"),
    [
        ("open notes.md", "The one in docs.", [("read_file", "docs/notes.md")]),
        ("delete notes.md", "src", [("terminal", "src/notes.md")]),
        ("notes.md 열어줘", "docs 폴더에 있는 거", [("read_file", "docs/notes.md")]),
        ("open notes.md", "not the one in docs", []),
        ("open notes.md", "docs is a mess", []),
        ("open notes.md", "the one in logs", []),
        ("open docs/guide.md", "docs", []),
    ],
)
def test_a_reply_that_chooses_a_namesake_completes_the_request_before_it(plan, earlier, reply, planned):
    tasks = plan(reply, facts=[Fact(kind="earlier_request", text=earlier, source="conversation")]).tasks
    assert [(task.capability, task.arguments["path"]) for task in tasks] == planned


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("explain @file:app.py:10-20", {"path": "app.py", "offset": 10, "limit": 11}),
        ('explain @file:"tax return 2024.txt":10-20', {"path": "tax return 2024.txt", "offset": 10, "limit": 11}),
        ("explain @file:hosts", {"path": "hosts"}),
        ("what is in @folder:docs?", {"pattern": "*", "path": "docs", "depth": 1, "limit": 100}),
        ('what is in @folder:"Old Photos"?', {"pattern": "*", "path": "Old Photos", "depth": 1, "limit": 100}),
    ],
)
def test_a_reference_that_hermes_left_in_the_message_means_what_it_does_to_hermes(plan, text, arguments):
    assert plan(text).tasks[0].arguments == arguments


@pytest.mark.parametrize(
    ("text", "targets"),
    [("let the team know that it is done", ["team"]), ("let us know", []), ("let it go, you know", [])],
)
def test_letting_someone_know_is_a_message(plan, text, targets):
    assert [task.arguments["target"] for task in plan(text).tasks] == targets


def test_a_file_to_create_replaces_only_itself_and_is_not_read(plan):
    def calls(text):
        return [(task.capability, task.arguments["path"], task.risks) for task in plan(text).tasks]

    assert calls("Create utils.py") == [("write_file", "utils.py", ())]
    assert calls("Create app.py") == [("write_file", "app.py", ("destructive",))]


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("form", ["Explain {}", "Explain `{}`.", "What is in {}?"])
@pytest.mark.parametrize(
    "path",
    ["app/docs/[[...slug]]/page.tsx", "src/[[lang]]/+page.js", "app/(shop)/[id]/page.tsx", "pages/[[...all]].js"],
)
def test_brackets_in_a_path_are_no_link_to_a_note(plan, form, path, exists):
    tasks = plan(form.format(path), entries=(Entry(path=path, kind="file", size=9),) * exists).tasks
    assert [task.arguments for task in tasks if task.effect == "read"] == [{"path": path}]


@pytest.mark.parametrize("form", ["Read {}.", "Read <{}>", "Read [it]({})", 'Read "{}"', "Read {}:3", "Read {}#top"])
@pytest.mark.parametrize("start", ["file://", "file://localhost", "file:"])
def test_a_file_address_means_its_file(reads, form, start):
    assert reads(form.format(f"{start}/home/user/project/tax%20return%202024.txt")) == ["tax return 2024.txt"]
    assert reads(form.format(f"{start}/home/user/project/%ED%9A%8C%EC%9D%98%EB%A1%9D.md")) == ["회의록.md"]


def test_a_file_address_on_another_host_means_no_file_here(reads):
    assert reads("Read file://nas/home/user/project/budget.md") == []


@pytest.mark.parametrize(
    "text",
    [
        "Which files mention invoice, except docs/?",
        "Find the files containing invoice, ignoring budget.md, and summarise them",
        "Don't search docs/. Where is parse_row defined?",
        "Summarise every file in src/ except src/utils.py and src/deep/",
    ],
)
def test_nothing_is_quoted_from_a_place_that_the_request_leaves_out(plan, reads, text):
    assert [task for task in plan(text).tasks if task.arguments.get("target") == "content"] == []
    assert set(reads(text)) <= {"src/notes.md"} and "read" in {task.effect for task in plan(text).tasks}


def test_a_plan_says_that_it_did_not_read_the_middle_of_a_long_request(plan):
    padding = "The weather was mild that year. " * 400
    assert "middle" in plan(f"Read budget.md. {padding} Delete app.py. {padding}").missing[0]


@pytest.mark.parametrize(("text", "day"), [("add to today's note: call Marta", 29), ("show yesterday's journal", 28)])
def test_without_a_vault_a_daily_note_is_the_file_of_that_date(reads, text, day):
    entries = [Entry(path=f"journal/2026-12-{number}.md", kind="file", size=9) for number in (27, 28, 29)]
    assert reads(text, entries=entries, today=date(2026, 12, 29)) == [f"journal/2026-12-{day}.md"]
