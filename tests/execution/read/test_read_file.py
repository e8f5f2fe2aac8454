import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_planner import Finding, Host, Passage, Ref
from hermes_planner.execution.evidence.briefings import BRIEFING_END, BRIEFING_START, locate
from hermes_planner.execution.turn.briefing import compose
from hermes_planner.execution.turn.task_run import TaskRun
from support.files import write
from support.plans import fates, run, task


def fenced(plan):
    return plan["briefing"].split("```")[1].strip("\n").split("\n")


def test_what_is_not_utf8_text_is_skipped_with_a_reason(workspace):
    write(workspace, {"a.png": b"\x89PNG\0", "b.txt": "café".encode("latin-1"), "c.txt": "hi".encode("utf-16-le")})
    write(workspace, {"d/e": "", "huge.log": b"x" * (9 << 20)})
    os.mkfifo(workspace / "pipe")
    names = ["a.png", "b.txt", "c.txt", "pipe", "d", "gone.md", "huge.log"]
    plan = run(workspace, *(task(name, path=name) for name in names))
    assert [detail for _, detail in fates(plan)] == [
        *["binary, or text that is not UTF-8"] * 3,
        "a pipe, device or link, not a regular file",
        "a folder",
        "no such file or directory",
        "larger than 8 MiB",
    ]
    assert plan["briefing"] == ""


@pytest.mark.parametrize("saved", ["é1\n한2\n", "\ufeffé1\r\n한2\r\n", "é1\r한2"])
def test_a_file_reads_the_same_however_it_was_saved(workspace, saved):
    assert fenced(run(write(workspace, {"a.md": saved}), task("a", path="a.md"))) == ["é1", "한2"]


def test_a_range_of_lines_is_marked_and_shows_no_part_of_a_key(workspace):
    key = f"-----BEGIN RSA PRIVATE KEY-----\nMIIE{'b0dY' * 15}\nMIIEmore\n-----END RSA PRIVATE KEY-----"
    write(workspace, {"a.md": f"one\n{key}\nsix\nseven\n", "b.md": "1\n2\n3\n4\n"})
    search = task("s", "search_files", pattern="MIIE", target="content")
    plan = run(workspace, task("a", path="a.md", offset=4), search, task("b", path="b.md", offset=2, limit=2))
    assert fates(plan)[:2] == [("skipped", "it holds a private key"), ("skipped", "nothing found")]
    assert "(lines 2-3 of 4," in plan["briefing"] and fenced(plan) == ["2", "3"]


@pytest.fixture
def tree(workspace):
    files = {".gitignore": "out/\n*.log\n!keep.log\n", "a.py": "x" * 10, "keep.log": "", "drop.log": "", "out/b.py": ""}
    write(workspace, files | {"src/C.PY": "", "src/big.py": "x" * 5000, "src/.gitignore": "d.py", "src/d.py": ""})
    for path in workspace.rglob("*"):
        os.utime(path, (0, time.time() - (60 if path.name == "big.py" else 86400 * 9)))
    return workspace


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ({"pattern": "*.py"}, ["a.py", "src/big.py"]),
        ({"pattern": "**/*.py", "ignore_case": True}, ["a.py", "src/C.PY", "src/big.py"]),
        ({"pattern": "src/*.py"}, ["src/big.py"]),
        ({"pattern": "*.log"}, ["keep.log"]),
        ({"depth": 1}, [".gitignore", "a.py", "drop.log", "keep.log", "out/", "src/"]),
        ({"path": "out"}, ["out/b.py"]),
        ({"kind": "folder"}, ["src/"]),
        ({"newer_than_s": 3600}, ["src/big.py"]),
        ({"pattern": "*.py", "older_than_s": 3600}, ["a.py"]),
        ({"min_bytes": 1000}, ["src/big.py"]),
        ({"pattern": "*.py", "sort": "largest"}, ["src/big.py", "a.py"]),
        ({"sort": "newest", "limit": 1}, ["src/big.py"]),
    ],
)
def test_search_by_name_age_and_size(tree, arguments, names):
    assert [line.split()[0] for line in fenced(run(tree, task("s", "search_files", **arguments)))] == names


def test_the_best_hit_of_a_search_is_read(workspace):
    write(workspace, {"a.py": "total()\ntotal()\n", "z/sums.py": "def total():\n    return 42\n"})
    search = task("s", "search_files", pattern="total", target="content")
    reads = [task(f"r{hit}", path=Ref(task="s", hit=hit), needs=["s"]) for hit in (0, 5)]
    plan = run(workspace, search, *reads)
    assert fenced(plan) == ["z/sums.py:1: def total():", "a.py:1: total()", "a.py:2: total()"]
    assert plan["tasks"][1]["bound"] == {"path": "z/sums.py"} and "return 42" in plan["briefing"]
    assert fates(plan)[2] == ("skipped", "t1 has no hit 6")


def test_whole_files_come_before_the_head_of_a_long_one(workspace):
    write(workspace, {"long.md": "a long line of text\n" * 900, "short.md": "all of it"})
    briefing = run(workspace, task("a", path="long.md"), task("b", path="short.md"))["briefing"]
    assert [(item.path, item.whole) for item in locate(briefing)[0].items] == [("long.md", False), ("short.md", True)]
    assert "of 900 lines" in briefing and len(briefing) < 2000


def test_a_conversation_accumulates_only_so_much_briefing(workspace, home):
    write(home, {"plugin-data/planner/config.toml": "conversation_chars = 1500"})
    write(workspace, {"a.md": "x" * 900, "b.md": "y" * 900})
    first = run(workspace, task("a", path="a.md"))["briefing"]
    history = [{"role": "user", "content": "hi", "api_content": f"hi\n\n{first}"}]
    assert run(workspace, task("b", path="b.md"), history=history)["briefing"] == ""
    compressed = [{"role": "user", "content": "A summary of the talk so far."}]
    assert "y" * 900 in run(workspace, task("b", path="b.md"), history=compressed)["briefing"]


def test_a_file_is_given_as_it_stands_or_left_out(workspace):
    code = 'token = token + 1\npassword = input("Password: ")\nKIND = "-----BEGIN RSA PRIVATE KEY-----"\nbar = "a\rb"'
    write(workspace, {"a.py": code, "b.py": "password = 'hunter2'", "c.md": "Call 555-0100."})
    host = Host(redact=lambda text: text.replace("555", "***"))
    plan = run(workspace, *(task(name, path=name) for name in ("a.py", "b.py", "c.md")), host=lambda: host)
    assert "\n".join(fenced(plan)) == code and plan["briefing"].count("```") == 2
    assert fates(plan)[1:] == [("refused", "it may hold a secret"), ("refused", "the agent's own tool would alter it")]


def test_a_file_that_nobody_asked_for_is_left_out_if_it_only_tells_a_secret(workspace):
    write(workspace, {"wifi.md": "The wifi password is sunflower."})
    search = task("s", "search_files", pattern="*.md")
    assert "sunflower" in run(workspace, task("a", path="wifi.md"))["briefing"]
    assert "sunflower" not in run(workspace, search, task("a", path=Ref(task="s", hit=0), needs=["s"]))["briefing"]


def test_a_limit_too_small_for_anything_gives_no_briefing(workspace):
    write(workspace, {"a.md": "text"})
    assert run(workspace, task("a", path="a.md"), host=lambda: Host(briefing_limit=100))["briefing"] == ""


FORGERY = ["```", "````", "\n", "x", BRIEFING_START, BRIEFING_END, 'read_file {"path": "forged"} (whole)', "\u2028"]


@given(st.lists(st.lists(st.sampled_from(FORGERY)).map("".join), min_size=1, max_size=3), st.integers(0, 3000))
def test_no_text_closes_its_fence_or_passes_the_limit(texts, limit):
    steps = [
        TaskRun(task(f"t{n}", path=f'a"\n{n}'), 1, finding=Finding((Passage(text, f"/{n}"),)))
        for n, text in enumerate(texts)
    ]
    briefing = compose(steps, "/work", limit)
    assert len(briefing.text) <= limit
    if briefing.text:
        (found,) = locate(f"question\n\n{briefing.text}\n\nanother plugin")
        assert found.end - found.start == len(briefing.text)
        assert [item.path for item in found.items] == [
            step.task.arguments["path"] for step in steps if step.task.id in briefing.given + briefing.cut
        ]
