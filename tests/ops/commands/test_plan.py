import json
import re
import subprocess
import sys

import pytest

from support.files import write

QUESTION = "What is the ceiling in budget.md?"


@pytest.fixture(autouse=True)
def budget(workspace):
    write(workspace, {"budget.md": "Ceiling: 4,200 \x1b]0;title\x07"})


def test_plan_json_has_the_fixed_shape_and_leaves_nothing_behind(cli, home):
    plan = json.loads(cli("plan", QUESTION, "--json").stdout)
    fixed = {
        "id": "t1",
        "capability": "read_file",
        "arguments": {"path": "budget.md"},
        "effect": "read",
        "needs": [],
        "verdict": "brief",
        "reason": "named in the request",
    }
    assert (plan["schema"], plan["briefing"]) == (1, "")
    assert {name: plan["tasks"][0][name] for name in fixed} == fixed
    assert list(home.iterdir()) == []


def test_plan_answers_the_four_questions_and_keeps_a_file_out_of_the_terminals_controls(planner, workspace, snapshot):
    printed = planner("plan", "--read", QUESTION, "--cwd", workspace)
    assert re.sub(r"version [0-9a-f]{8}", "version …", printed.replace(str(workspace), "WORK")) == snapshot
    assert "\x1b" not in printed


def test_mermaid_labels_stay_text(planner, workspace, snapshot):
    write(workspace, {"a<b>].md": ""})
    assert planner("plan", "--mermaid", 'Read "a<b>].md"', "--cwd", workspace) == snapshot


def test_jsonl_answers_each_line_at_once_and_survives_bad_ones(workspace, snapshot):
    command = [sys.executable, "-m", "hermes_planner", "plan", "--read", "--jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(line):
            process.stdin.write(line + b"\r\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        good = json.dumps({"request": QUESTION + " \ud800", "cwd": str(workspace), "session": "s", "history": []})
        assert "4,200" in ask(b"\xef\xbb\xbf" + good.encode())["briefing"]
        assert [ask(line) for line in (b"{oops", b"{}", b'{"request": "x", "cwd": "/no/such"}')] == snapshot
        assert "4,200" in ask(b"\r\n" + good.encode())["briefing"]
    assert process.returncode == 2


@pytest.mark.parametrize(
    "arguments",
    [[], ["x", "--cwd", "/no/such"], ["x" * 100_001], ["x", "--loud"]],
    ids=["none", "cwd", "long", "option"],
)
def test_misuse_is_one_line_and_exit_2(planner, arguments, snapshot):
    assert planner("plan", *arguments, status=2) == snapshot
