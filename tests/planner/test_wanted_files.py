"""A file that is named is not always wanted."""

import pytest

from hermes_planner.execution.evidence.history import holdings_of
from hermes_planner.planner.calls import Call
from hermes_planner.planner.evidence import Held


@pytest.mark.parametrize(
    "text",
    [
        *[
            "create app.py",
            "write a small monitoring script, app.py",
            "make a helper called app.py that pings the shop",
        ],
        *["save the totals in budget.md", "write the weekly numbers for the whole team to budget.md"],
        *["run app.py", "run app.py against the staging shop for all customers", "kick off app.py for the new year"],
        *["restart app.py since the shop seems stuck today", "run app.py on data.csv", "app.py 실행해줘"],
        *["send budget.md to Noor", "email budget.md to the whole finance team before lunch", "budget.md 보내줘"],
        *[
            "can you set up a script app.py that checks the site",
            "make me a budget.md",
            "I need a file budget.md today",
        ],
        *["write a new script and call it app.py", "./app.py", "execute app.py and tell me how it went"],
        *["did app.py run last night?", "is app.py still running?"],
        "upload data.csv to the shared drive for the auditors",
        *["give me data.csv as an attachment", "I'd like budget.md as a file please", "scp data.csv to the other host"],
        *["generate a fresh budget.md", "regenerate budget.md"],
        *["Pass budget.md on to Jon", "hand budget.md over to the auditors", "fire off app.py"],
        *["source app.py", "sudo ./app.py", "sudo nohup app.py"],
    ],
)
def test_one_that_is_to_be_made_run_or_sent_is_not_read(reads, text):
    assert reads(text) == []


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("send Noor the total in budget.md", "budget.md"),
        ("use budget.md to write a short letter to the bank", "budget.md"),
        ("show me data.csv as a table", "data.csv"),
        ("is the attachment listed in budget.md?", "budget.md"),
        ("write tests for app.py", "app.py"),
        ("write a function in app.py that adds the tax", "app.py"),
        ("write a summary of the figures in data.csv", "data.csv"),
        ("read app.py and run it", "app.py"),
        ("why does app.py run so slowly?", "app.py"),
        ("does app.py use the requests library?", "app.py"),
        ("does app.py use threads?", "app.py"),
        ("does app.py pass the right flags?", "app.py"),
        ("hand edit budget.md", "budget.md"),
        ("source of app.py?", "app.py"),
        ("pass the timeout to connect() in app.py", "app.py"),
    ],
)
def test_one_whose_text_the_work_needs_is_read(reads, text, path):
    assert reads(text) == [path]


@pytest.mark.parametrize(("held", "wanted"), [({}, False), ({"stale": True}, True), ({"turns_ago": 8}, True)])
def test_one_that_the_agent_has_just_written_is_not_read(reads, held, wanted):
    patched = Held(path="app.py", how="written", whole=False, **held)
    assert reads("is app.py right now?", held=[patched]) == ["app.py"] * wanted


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("cat > app.py <<'END'\nx = 1\nEND", ["app.py"]),
        ("echo done >> 'docs/a.md' && sed -i 's/a b/c/' app.py", ["docs/a.md", "app.py"]),
        ("cat app.py 2> errors.txt; python app.py > out.txt", []),
    ],
)
def test_the_agent_also_writes_through_its_shell(command, written):
    holdings = holdings_of(Call("terminal", {"command": command}), {"content": '{"output": "", "exit_code": 0}'})
    assert [holding.path for holding in holdings] == written
