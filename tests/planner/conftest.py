import pytest

from hermes_planner.execution.evidence.languages import rule_strategy
from hermes_planner.execution.read.catalog import CAPABILITIES
from hermes_planner.planner.evidence import Entry, Evidence, Request
from hermes_planner.planner.validation import validate

FOLDERS = ["docs", "src", "src/deep", "logs", "Old Photos"]
SMALL_FILES = [
    *["README.md", "budget.md", "app.py", "time.py", "account.py", "card.css", "data.csv", "config.yaml"],
    *["docs/guide.md", "docs/incident_checklist.md", "docs/notes.md", "src/notes.md", "src/utils.py", "logs/web.log"],
    *["tax return 2024.txt", "report (final).md", "회의록.md", "会议纪要.md", "cafe\u0301.md"],
]
ENTRIES = (
    *(Entry(path=path, kind="folder") for path in FOLDERS),
    *(Entry(path=path, kind="file", size=100) for path in SMALL_FILES),
    Entry(path="src/deep/parser.py", kind="file", size=50_000),
)


@pytest.fixture(scope="session")
def plan():
    """Plans a request in a small workspace, and validates the plan as a turn would."""

    def plan(text, strategy=None, **known):
        request = Request(text=text, cwd="/home/user/project", home="/home/user")
        evidence = Evidence(**{"entries": ENTRIES, "complete": True} | known)
        return validate((strategy or rule_strategy())(request, evidence), CAPABILITIES)

    return plan


@pytest.fixture(scope="session")
def reads(plan):
    return lambda text, **known: [t.arguments["path"] for t in plan(text, **known).tasks if t.capability == "read_file"]
