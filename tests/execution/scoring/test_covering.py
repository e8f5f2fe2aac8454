"""The agent's shell commands and other calls, scored as the layer's reads."""

import json

import pytest

from hermes_planner.execution.scoring.calls import as_reads, recorded_call
from hermes_planner.planner.calls import Call
from support.server import furnish
from support.surfaces import READ


def shell(command):
    return "terminal", {"command": command}


@pytest.mark.parametrize(
    ("call", "reads"),
    [
        (shell("df -h / | tail -1; free -m"), [("machine_state", "disk"), ("machine_state", "memory")]),
        (shell("ps aux | grep -i bot"), [("machine_state", "processes")]),
        (shell("tail -n 50 logs/app.log | grep ERROR"), [("read_log", "logs/app.log")]),
        (shell("tail $HOME/.hermes/logs/gateway.log"), [("hermes_log", "gateway")]),
        (
            shell("cd web && git status -sb && git diff --cached"),
            [("git_state", "status", "web"), ("git_state", "diff", "web")],
        ),
        (shell("df -h && du -sh /var"), [("machine_state", "disk"), ("terminal", "df …")]),
        (shell("git diff main..glazing"), [("terminal", "git …")]),
        (shell("df -h > report.txt"), [("terminal", "df …")]),
        (shell("git status && git commit -am x"), [("terminal", "git …")]),
        (("read_file", {"path": "~/.hermes/scripts/backup.sh"}), [("hermes_script", "backup.sh")]),
        (("cronjob_manage", {"action": "list"}), [("list_jobs",)]),
        (("cronjob", {"action": "remove"}), [("cronjob", "remove")]),
    ],
)
def test_a_call_as_the_reads_that_give_the_same(call, reads):
    assert [(like.tool, *like.arguments.values()) for like in as_reads(recorded_call(Call(*call)))] == reads


TURNS = [
    ("how much disk is left?", shell("df -h")),
    ("is it going well?", shell("uptime")),
    ("any errors in app.log?", shell("grep -i error logs/app.log | tail")),
    ("which branch am I on?", shell("git branch --show-current")),
    ("what cron jobs do I have?", ("cronjob_manage", {"action": "list"})),
    ("use the weekly-review skill", ("skill_view", {"name": "weekly-review"})),
    ("which containers are there?", shell("docker ps")),
]
OPENINGS = {"machine_state": (2, 1), "terminal": (1, 0)} | dict.fromkeys(
    ("read_log", "git_state", "list_jobs", "skill_view"), (1, 1)
)


def openings(report):
    return {kind["capability"]: (kind["turns"], kind["covered"]) for kind in report["openings"]}


def test_report_and_replay_show_which_kinds_open_the_turns(agent, home, workspace, planner, tmp_path, snapshot):
    furnish(home, workspace)
    messages = []
    for request, (tool, arguments) in TURNS:
        agent.turns(reads=[(tool, arguments)], request=request)
        call = {"id": request, "function": {"name": tool, "arguments": json.dumps(arguments)}}
        messages += [{"role": "user", "content": request}, {"role": "assistant", "tool_calls": [call]}]
    (tmp_path / "past.jsonl").write_text(json.dumps({"id": "s", "cwd": str(workspace), "messages": messages}))

    report, replay = planner("report", "--json"), planner("replay", tmp_path / "past.jsonl", "--json")
    assert openings(report) == openings(replay) == OPENINGS
    assert (report["unforeseen_writes"], replay["avoidable_calls"]) == ([], 5)
    shown = [planner("report", "--details"), planner("replay", tmp_path / "past.jsonl")]
    assert [text[text.index("Reads that open") :].partition("\n\n")[0] for text in shown] == [snapshot] * 2
    planner("report", "--details", "--html", tmp_path / "report.html")
    assert "<td>the machine</td>" in (tmp_path / "report.html").read_text()
    planner("receipts", "verify")


def test_an_unasked_log_that_is_read_again_demotes_itself_and_no_other(agent, home, workspace, planner):
    furnish(home, workspace)
    planner("promote", "read_log:trouble-in-the-request", "--force", "--reason", "a trial")
    briefings = agent.turns(30, reads=[shell("tail logs/app.log")], flags=READ, request="why did the app crash?")
    assert "till jammed" in briefings[0] and briefings[-1] == ""
    rungs = planner("status", "--json")["rungs"]
    assert (rungs["read_log:trouble-in-the-request"], rungs["read_log"]) == ("rehearse", "brief")
