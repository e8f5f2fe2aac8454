import re
import shlex
from itertools import takewhile
from pathlib import Path

import pytest

from hermes_planner.ops.cli import main, parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"^(?:    |.*&& \.venv/bin/|\$ )?hermes[- ]planner (.+)$", re.MULTILINE)


def commands():
    for page in PAGES:
        for line in COMMAND.findall(page.read_text(encoding="utf-8").replace("\\\n", " ")):
            yield list(takewhile(lambda word: word[0] not in "|>&", shlex.split(line, comments=True)))


def test_every_command_in_the_docs_is_understood_and_each_rule_plan_runs(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    found = list(commands())
    assert len(found) > 25
    for arguments in found:
        parse(arguments, "hermes-planner")
        if arguments[0] == "plan" and "--model" not in arguments:
            assert main(arguments) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_docs_leads_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
