import json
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


def test_plan_answers_the_four_questions_and_keeps_a_file_out_of_the_terminals_controls(cli):
    printed = cli("plan", "--read", QUESTION).stdout
    for part in ("Discover first", "Too risky to run", "Enough context", "From the request", "Ceiling: 4,200 \\x1b"):
        assert part in printed
    assert "\x1b" not in printed


def test_mermaid_labels_stay_text(cli, workspace):
    write(workspace, {"a<b>].md": ""})
    printed = cli("plan", "--mermaid", 'Read "a<b>].md"').stdout
    assert printed.startswith('flowchart TD\n    t1["read_file path=#34;a#60;b#62;#93;.md#34;<br/>read: brief"]')


def test_jsonl_answers_each_line_at_once_and_survives_bad_ones(workspace):
    command = [sys.executable, "-m", "hermes_planner", "plan", "--read", "--jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(line):
            process.stdin.write(line + b"\r\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        good = json.dumps({"request": QUESTION + " \ud800", "cwd": str(workspace), "session": "s", "history": []})
        assert "4,200" in ask(b"\xef\xbb\xbf" + good.encode())["briefing"]
        assert "line 2: not JSON" in ask(b"{oops")["error"]
        assert "request: Field required" in ask(b"{}")["error"]
        assert "not a directory" in ask(b'{"request": "x", "cwd": "/no/such"}')["error"]
        assert "4,200" in ask(b"\r\n" + good.encode())["briefing"]
    assert process.returncode == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["plan"], "give either a request"),
        (["plan", "x", "--cwd", "/no/such"], "not a directory"),
        (["plan", "x" * 100_001], "longer than 100,000"),
        (["plan", "x", "--loud"], "unrecognized arguments"),
        (["nonsense"], "invalid choice"),
    ],
)
def test_misuse_is_one_line_and_exit_2(cli, arguments, cause):
    run = cli(*arguments)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert cause in run.stderr
