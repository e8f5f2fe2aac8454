"""The manual's commands are run, its samples are loaded, and its links are followed."""

import io
import json
import os
import re
import shlex
import shutil
import tomllib
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest
import yaml

from benchmarks.jobs_world import REAL_SHAPES, write_history
from hermes_planner.evals.golden.cases import CaseFile
from hermes_planner.execution.authority.state import Grants
from hermes_planner.execution.hermes.adapter import HOOKS
from hermes_planner.ops.cli import COMMANDS, main, parse
from hermes_planner.planner.language.file_format import Language
from hermes_planner.policy.settings.config import Settings
from hermes_planner.policy.settings.flags import NEEDS, ORDER_VARIABLE, PREFIX
from support.agent import Agent
from support.files import write

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
FENCED = re.compile(r"^(`{3,})(\w*)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
OURS = re.compile(r"\bhermes[- ]planner (.+)")

# These are only parsed.
NOT_RUN = {
    "needs a real id": r"\bID\b",
    "needs a model or the network": r"^plan --model|^run (?!.*--(?:on|every) )|--semantic",
    "starts a daemon": r"^watch$|^brain serve|^mcp share .*--apply",
    "starts Hermes eight times, and has a test of its own": r"^doctor --live",
    "is run by .ci/run, or would rewrite the baseline": r"^eval(?: --accept)?$",
}
# The scratch home has no track record.
REFUSED = r"^promote "
FILES = {
    "budget.md": "The ceiling is 4,200 EUR.\n",
    "deploy/nginx.conf": "worker_processes 1;\n",
    "prices.py": "def total_cost(items):\n    return sum(items)\n",
    "plugin.yaml": "provides_hooks: [pre_llm_call]\n",
    "inbox/.keep": "",
    "meeting.md": "We met.\n",
    "idea.txt": "Paint the shed.\n",
}
CRONTAB = '#!/bin/sh\nif [ "$1" = -l ]; then cat "$0.lines"; else cat > "$0.lines"; fi\n'


class Example(NamedTuple):
    line: str
    output: str = ""


def blocks(page, *languages):
    return [text for _, language, text in FENCED.findall(page.read_text(encoding="utf-8")) if language in languages]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def examples(page):
    """Its shell lines in order, then the whole commands of ours that its text spells out."""
    for _, language, text in FENCED.findall(page.read_text(encoding="utf-8").replace("\\\n", " ")):
        if language == "sh":
            yield from (Example(part) for line in text.splitlines() for part in line.split(" && "))
        elif language == "console":
            yield from (Example(*entry.split("\n", 1)) for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:])
    yield from map(Example, re.findall(r"`(hermes[- ]planner [^`\n]+)`", prose(page)))


def arguments_of(line):
    found = OURS.search(line)
    words = shlex.split(found[1], comments=True) if found else []
    return list(takewhile(lambda word: word[0] not in "|>&", words))


@pytest.fixture
def operator(hermes, monkeypatch):
    """A home with a turn, a job's past, a vault and a second profile. Its crontab is a file."""
    write(hermes.workspace, FILES)
    write(hermes.user_home, {"Notes/Boiler.md": "Noor serviced the boiler.\n", "bin/crontab": CRONTAB})
    write(hermes.user_home, {"bin/crontab.lines": "", "reports/.keep": ""})
    (hermes.user_home / "bin/crontab").chmod(0o755)
    (hermes.home / "profiles/work").mkdir(parents=True)
    shutil.copy(hermes.home / "config.yaml", hermes.home / "profiles/work")
    write_history(hermes.home, [(REAL_SHAPES[2], *run) for run in REAL_SHAPES[2].runs(2, seed=1)])
    environment = hermes.environment("SHADOW", "READ", "WRITE")
    environment["PATH"] = f"{hermes.user_home / 'bin'}:{environment['PATH']}"
    monkeypatch.chdir(hermes.workspace)
    monkeypatch.setattr("builtins.input", lambda question: "")
    with patch.dict(os.environ, environment, clear=True):
        agent = Agent(hermes.data, hermes.workspace)
        agent.configure('[brain]\nvault = "~/Notes"\n')
        agent.turns()
        yield hermes


def exit_status(arguments):
    with patch.dict(os.environ):  # Each command is a process of its own.
        try:
            return main(arguments, "hermes planner")
        except SystemExit as ended:  # As after --help.
            return ended.code


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(arguments_of(line) for line, _ in examples(page))],
    ids=lambda page: page.name,
)
def test_each_command_runs_or_is_parsed_for_a_listed_reason(page, operator, capsys, monkeypatch):
    typed = "".join(blocks(page, "json")).replace("/srv/project", str(operator.workspace))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
    printed = ""
    for line, output in examples(page):
        if not (arguments := arguments_of(line)):
            continue
        spelled = " ".join(arguments)
        if any(re.search(pattern, spelled) for pattern in NOT_RUN.values()):
            parse(arguments, "hermes planner")
            continue
        if "jq -r .id" in spelled:
            arguments[-1] = json.loads(printed.splitlines()[-1])["id"]
        status = exit_status(arguments)
        printed = "".join(capsys.readouterr())
        assert status == int(bool(re.search(REFUSED, spelled))), f"{line}\n{printed}"
        if arguments[0] in ("plan", "promote") and "--read" not in arguments:  # The others' figures vary.
            assert set(output.splitlines()) - {"…"} <= set(printed.splitlines()), f"{line}\n{printed}"


def test_the_manual_shows_every_command_and_needs_each_listed_reason():
    shown = [arguments for page in PAGES for line, _ in examples(page) if (arguments := arguments_of(line))]
    assert set(COMMANDS) - {arguments[0] for arguments in shown} == set()
    unused = [why for why, pattern in NOT_RUN.items() if not any(re.search(pattern, " ".join(one)) for one in shown)]
    assert unused == []


@each_page
def test_each_file_of_the_checkout_that_a_command_names_exists(page):
    lines = "\n".join(line for line, _ in examples(page))
    named = re.findall(r"(?<!\S)((?:\./|tests/|docker/|\.ci/)[\w./-]+|constraints\.txt)", lines)
    assert [name for name in named if not (ROOT / name).exists()] == []


@each_page
def test_each_toml_sample_is_a_valid_file_of_its_kind(page):
    for sample in map(tomllib.loads, blocks(page, "toml")):
        kinds = {"cases": CaseFile, "verbs": Language, "rungs": Grants}
        next((kind for key, kind in kinds.items() if key in sample), Settings).model_validate(sample)


def test_the_sample_golden_case_passes(folder, planner):
    write(folder, {"cases/mine.toml": blocks(ROOT / "docs/evaluation.md", "toml")[0]})
    assert planner("eval", "mine", "--json")["operator"]["metrics"]["passed"] == 1


def test_every_setting_and_flag_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.parent.name == "docs")
    names = [PREFIX + name for name in NEEDS]
    for name, value in Settings():
        names += type(value).model_fields if hasattr(type(value), "model_fields") else [name]
    assert [name for name in names if not re.search(rf"^\|.*`{name}\b", manual, re.MULTILINE)] == []


def anchors(page):
    """Of its headings, spelled as GitHub does."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / (path or page.name)
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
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
