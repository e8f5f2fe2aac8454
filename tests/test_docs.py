import re
import shlex
from itertools import takewhile
from pathlib import Path

import pytest
import yaml

from hermes_planner.execution.hermes.adapter import HOOKS
from hermes_planner.ops.cli import main, parse
from hermes_planner.ops.plugin import ORDER_VARIABLE
from hermes_planner.policy.settings.flags import NEEDS, PREFIX

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"^(?:.*&& \.venv/bin/)?hermes[- ]planner (.+)$", re.MULTILINE)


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


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """Of its headings, spelled as GitHub does."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / (path or page.name)
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_docs_leads_to_a_file_and_to_its_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def registered(kind):
    files = [*ROOT.glob("execution/**/*.py"), *ROOT.glob("ops/**/*.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    return set(re.findall(rf'register_{kind}\("(\w+)"', source))


def test_the_manifest_declares_exactly_the_hooks_middleware_and_variables_in_use():
    manifest = yaml.safe_load((ROOT / "plugin.yaml").read_text(encoding="utf-8"))
    assert set(manifest["provides_hooks"]) == {*HOOKS, *registered("hook")}
    assert set(manifest["provides_middleware"]) == registered("middleware")
    assert set(manifest["optional_env"]) == {ORDER_VARIABLE, *(PREFIX + name for name in NEEDS)}
