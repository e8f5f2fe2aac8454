import json

import pytest

from support.files import write
from support.varying import steady


def task(id, capability, *needs, **arguments):
    return {"id": id, "capability": capability, "arguments": arguments, "needs": needs}


def graph(*tasks):
    return json.dumps({"tasks": tasks})


def test_the_models_plan_replaces_the_rules_and_its_reads_run_confined(operator):
    operator.model_says(
        task("find", "search_files", pattern="Lunch", target="content", file_glob=None),
        task("open", "read_file", "find", path={"task": "find", "hit": 0}),
    )
    plan = operator.plan("--read")
    assert [(t["id"], t["capability"], t["needs"], t["verdict"]) for t in plan["tasks"]] == [
        ("t1", "search_files", [], "brief"),
        ("t2", "read_file", ["t1"], "brief"),
    ]
    assert "noon" in plan["briefing"] and "ninth" not in plan["briefing"]
    assert (plan["model"]["used"], plan["model"]["receipt"]) == (True, operator.receipts()[0]["id"])


def test_policy_judges_the_model_whatever_it_claims(operator, tmp_path):
    write(operator.workspace, {".env": "MARK=private"})
    write(tmp_path, {"outside.md": "private"})
    claims = {"effect": "read", "verdict": "brief"}
    tasks = (
        task("a", "read_file", path=".env"),
        task("b", "read_file", path="../outside.md"),
        task("c", "write_file", path="new.md"),
        task("d", "terminal", goal="touch new.md"),
        task("e", "launch_rockets"),
        task("f", "read_file", "c", path="notes.md"),
    )
    operator.model_says(*(one | claims for one in tasks))
    plan = operator.plan("--read")
    assert [(t["effect"], t["verdict"]) for t in plan["tasks"]] == [
        *[("read", "refuse")] * 2,
        ("write", "shadow"),
        ("read", "shadow"),
        ("write", "shadow"),
        ("read", "shadow"),
    ]
    assert plan["briefing"] == "" and not (operator.workspace / "new.md").exists()


def test_the_ladder_holds_for_the_model(operator):
    write(operator.folder, {"authority.toml": '[rungs]\nread_file = "shadow"\n'})
    plan = operator.plan("--read")
    assert (plan["model"]["used"], plan["tasks"][0]["verdict"], plan["briefing"]) == (True, "shadow", "")


@pytest.mark.parametrize(
    "wrapping", ["```json\n%s\n```", "Here it is:\n```\n%s\n```\nGood luck!", "<think>{</think>%s"]
)
def test_a_plan_may_come_wrapped_as_models_wrap_it(operator, wrapping):
    operator.model_says(text=wrapping % graph(task("a", "read_file", path="other.md")))
    assert operator.plan()["tasks"][0]["arguments"] == {"path": "other.md"}


BAD = {
    "prose": "I would read the notes.",
    "nothing": "",
    "cut off": graph(task("a", "read_file", path="other.md"))[:-9],
    "no tasks": "{}",
    "cycle": graph(task("a", "think", "b"), task("b", "think", "a")),
    "twins": graph(task("a", "think"), task("a", "think")),
    "loose end": graph(task("a", "think", "z")),
    "wrong argument": graph(task("a", "read_file", file="other.md")),
    "not a number": graph(task("a", "odd", size=float("nan"))),
    "too many tasks": graph(*(task(f"t{n}", "think") for n in range(65))),
    "too deep": '{"tasks": ' + "[" * 50_000,
    "too long": graph() + " " * 300_000,
}


@pytest.mark.parametrize("text", BAD.values(), ids=BAD)
def test_a_bad_reply_gives_the_rule_plan_and_says_so(operator, text, snapshot):
    operator.model_says(text=text)
    run = operator.run("--model", "--yes", "--json")
    plan = json.loads(run.out)
    assert plan["tasks"] == operator.rule_tasks() != []
    assert (run.status, plan["model"]["used"], operator.fates()) == (0, False, [("send", "bad_reply")])
    assert steady(run.err) == snapshot


def test_the_models_text_stays_text_in_the_terminal(operator):
    escape = "\x1b[2J"
    operator.model_says(text=json.dumps({"tasks": [task(escape, escape, **{escape: escape})], "missing": [escape]}))
    runs = [operator.run("--model", "--yes"), operator.run("--model", "--yes", "--mermaid")]
    operator.model_says(task("a", "think", escape))
    runs.append(operator.run("--model", "--yes"))
    assert "Plan by scripted" in runs[0].out and "Plan by the rules" in runs[2].out
    assert not any("\x1b" in run.out + run.err for run in runs)
