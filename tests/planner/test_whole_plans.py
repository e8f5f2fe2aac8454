import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_planner.planner.evidence import MAX_REQUEST_CHARS
from hermes_planner.planner.validation import MAX_TASKS

REQUESTS = {
    "read, judge, send": "Read budget.md, summarise it, then send it to Bob on Telegram",
    "judge, write": "Compare app.py and utils.py and save the result to diff.md",
    "recent files": "Show my recent files",
    "search, delete": "Find log files older than 30 days and delete them",
    "search, read": "Find the files that mention invoice and summarise them",
    "identifier": "What does parse_row do?",
    "folder": "Summarise the docs folder",
    "lines": "show lines 10-20 of parser.py",
    "edit": "Remove the debug line from config.yaml",
    "shell": "Run the tests, then fix app.py and push",
    "traceback": 'Fix this:\nTraceback (most recent call last):\n  File "/srv/src/deep/parser.py", line 90, in f',
    "schedule": "Every morning summarise the news and send it to me on Slack",
    "web": "Search the web for sourdough tips and save a summary to bread.md",
    "elsewhere": "What did we decide about backups? Search my notes for restic. Remember that I prefer tea.",
    "korean steps": "회의록 파일 읽고 요약한 다음 summary.md에 저장해줘",
    "korean search": "10MB 넘는 파일 찾아서 지워줘",
}
PIECES = (
    "read delete then it and don't find files in to every 0 9999999 line MB days app.py a.md *.py docs/ ~ / ` \" ' ( "
)
PIECES += "``` \n . : parse_row https://a.b 파일 읽고 지워줘 에서 把 в файл skill ago named containing \x00 İ \\ @file:"


@pytest.mark.parametrize("name", REQUESTS)
def test_whole_plan(plan, snapshot, name):
    assert plan(REQUESTS[name]).model_dump(mode="json", exclude_defaults=True) == snapshot


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split(" ")), max_size=14), st.sampled_from([" ", ""]))
def test_any_text_gives_a_valid_plan_and_the_same_one_twice(plan, pieces, between):
    assert plan(between.join(pieces)) == plan(between.join(pieces))


@pytest.mark.parametrize("piece", ["a", "a.", "'", "a/", "가", "word "])
def test_the_last_words_of_the_longest_request_are_heard(reads, piece):
    assert reads((piece * MAX_REQUEST_CHARS)[: MAX_REQUEST_CHARS - 20] + "\nread budget.md") == ["budget.md"]


@pytest.mark.parametrize(
    ("rows", "expected"), [(80, ["app.py", "data.csv", "budget.md"]), (300, ["app.py", "budget.md"])]
)
def test_the_middle_of_a_text_dense_with_punctuation_is_passed_over(reads, rows, expected):
    table = "1,2,3,4," * rows + "\n"
    assert reads(f"read app.py\n{table}read data.csv\n{table}read budget.md") == expected


def test_a_flood_of_orders_stops_at_the_limit(plan):
    flood = "".join(f"read x{number}.md then delete it. " for number in range(3000))
    assert len(plan(flood, complete=False).tasks) == MAX_TASKS
