"""A search finds what Hermes's own would, or says what it left out; and it ignores what git ignores."""

import json
import random
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hermes_planner import Layer
from hermes_planner.execution.files.walk import walk
from hermes_planner.policy.authority.scope import Scope
from support.files import write
from support.plans import run, task

NAMES = ["a", "b.c", "ab", "é", "[a]", "a b", "!a"]
FILES = [f"{folder}{name}.c" for folder in ("", "a/", "a/ab/", "ab/a/b.c.d/") for name in NAMES] + ["ab/é", "a/a"]
PIECES = ["a", "b", ".c", "é", "*", "*", "/", "/", "?", "/**/", "[a-b]", "[!a]", "[[:alpha:]]", "\\[", "\\!", " ", "["]
PATTERNS = st.tuples(
    st.sampled_from(["", "", "!", "**/", "!/"]),
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join),
    st.sampled_from(["", "", "*", "/", "/**"]),
).map("".join)
# Git 2.39 reads `a**/` as `a` and `**/`, against its manual and against 2.56, so git is no judge of these.
DISPUTED = re.compile(r"(?!!\*)[^*?[\\]*[^/*?[\\]\*\*")


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def repository():
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "init")
        yield write(Path(folder).resolve(), dict.fromkeys(FILES, ""))


def unignored(root):
    nodes = walk(str(root), Scope(roots=(str(root),)))
    return {str(Path(node.path).relative_to(root)) for node in nodes if not (node.ignored or node.is_folder)}


@settings(max_examples=300, deadline=None)
@given(*[st.lists(PATTERNS.filter(lambda pattern: not DISPUTED.match(pattern)), max_size=4)] * 3)
@example(["*", "!*/", "!*.c"], [], [])
@example(["!a.c"], ["!b.c.c"], ["*.c"])
def test_the_walk_ignores_what_git_ignores(repository, top, inner, excluded):
    rules = {".gitignore": top, "a/.gitignore": inner, ".git/info/exclude": excluded}
    write(repository, {name: "\n".join(lines) for name, lines in rules.items()})
    assert unignored(repository) == set(git(repository, "ls-files", "-oz", "--exclude-standard").split("\0")) - {""}


def test_two_stars_inside_a_name_are_one(workspace):
    git(workspace, "init")
    write(workspace, {".gitignore": "a**/*", "ab.c": "", "ab/c.c": ""})
    assert unignored(workspace) - {".gitignore"} == {"ab.c"}


def search(workspace, pattern, **arguments):
    plan = run(workspace, task("s", "search_files", pattern=pattern, target="content", **arguments))
    return plan["briefing"].partition("```\n")[2].partition("\n```")[0].splitlines(), plan["tasks"][0]["detail"]


def test_rules_from_above_the_root_and_the_users_own_hold_too(workspace, home):
    git(workspace, "init")
    write(
        home.parent,
        {".gitconfig": "[core]\n\texcludesFile = ~/.ignored\n", ".ignored": "# Jos\xe9\n*.tmp".encode("cp1252")},
    )
    write(
        workspace, {".gitignore": "/app/old.txt", "app/old.txt": "walrus", "app/a.tmp": "walrus", "app/a.c": "walrus"}
    )
    assert search(workspace / "app", "walrus") == (["a.c:1: walrus"], "left out: what git ignores")


@pytest.mark.parametrize("rule", ["*.log", "logs/"])
def test_an_ignored_file_that_is_named_is_found(workspace, rule):
    write(workspace, {".gitignore": rule, "logs/app.log": "It broke."})
    with Layer() as layer:
        assert "It broke." in layer.plan("What is in app.log?", cwd=workspace, read=True)["briefing"]


def test_a_hit_far_along_a_line_is_shown_with_the_text_around_it(workspace):
    write(workspace, {"a.md": "x " * 180 + "the walrus"})
    assert search(workspace, "walrus") == ([f"a.md:1: [cut] {'x ' * 95}the walrus"], "long lines are cut")


@pytest.mark.parametrize(("padding", "newest"), [(10, "app.log:600"), (30_000, "app.log:-1")])
def test_the_errors_of_a_log_are_its_newest(workspace, padding, newest):
    write(workspace, {"app.log": "".join(f"{'.' * padding}\nERROR in job {number}\n" for number in range(300))})
    with Layer() as layer:
        briefing = layer.plan("Search app.log for ERROR", cwd=workspace, read=True)["briefing"]
    assert f"```\n{newest}: ERROR in job 299\n" in briefing and "job 0\n" not in briefing
    assert "last lines first" in briefing and ("all but the last 4 MiB" in briefing) == (padding > 10)
    assert ("the first match is on line 2" in briefing) == (padding == 10)


def test_a_line_that_holds_a_secret_is_left_out_and_that_is_said(workspace):
    write(workspace, {"a.yaml": "db: main\n\ndb_password: sunflower\n\n- name: DB_PASSWORD\n  value: db5unflower\n"})
    assert search(workspace, "db") == (["a.yaml:1: db: main"], "1 of 3; left out: what may hold a secret")


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("users.csv", "user,password\nann,x\nmarta,sunflower\n", 3),
        ("users.md", "| User | Access token |\n|---|---|\n| ann | x |\n| marta | sunflower |\n", 4),
        ("notes.md", "## Passwords\n\nann: x\nmarta: sunflower\n", 4),
        ("notes.txt", "The password of marta is sunflower.\n", 1),
    ],
)
def test_a_hit_that_may_tell_a_secret_is_given_by_its_place_in_a_file_that_nobody_named(workspace, name, text, line):
    write(workspace, {name: text, "z.md": "Call marta"})
    lines, note = search(workspace, "marta")
    assert lines == [f"{name}:{line}: [not shown]", "z.md:1: Call marta"] and note


SAVED = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": lambda text: text.encode("utf-16"),
    "one bad byte": lambda text: b"\xe9\n" + text.encode(),
    "large": lambda text: b"nothing here\n" * 110_000 + text.encode(),
    "larger": lambda text: text.encode() + b"nothing here\n" * 400_000,
    "a hole": lambda text: text.encode() + b"nothing here\n" * 9_000 + bytes(100),
}


@pytest.mark.hermes
@pytest.mark.parametrize("seed", range(12))
def test_a_search_finds_what_hermes_finds_or_says_what_it_left_out(workspace, seed):
    from tools.file_tools import search_tool

    chance, plain = random.Random(seed), seed % 2
    folders = ["", "src/", "logs/"] + ([] if plain else ["node_modules/", "out/"])
    names = ["a.txt", "b.log", "c.py"] + ([] if plain else ["secrets.yaml", "x.tmp"])
    forms = [form for form in SAVED if not (plain and form == "larger")]
    for _ in range(5):
        text = "".join(chance.choice(["café ReadTimeout\n", "fine\n"]) for _ in range(5))
        write(workspace, {chance.choice(folders) + chance.choice(names): SAVED[chance.choice(forms)](text)})
    write(workspace, {".gitignore": "out/\n*.tmp\n", "z.md": "ReadTimeout"})
    if chance.random() < 0.5:
        git(workspace, "init")

    answer = json.loads(search_tool("ReadTimeout", path=str(workspace), output_mode="count", task_id=f"seed {seed}"))
    theirs = {str(Path(path).relative_to(workspace)): count for path, count in answer["counts"].items() if count}
    lines, note = search(workspace, "ReadTimeout")
    ours = [re.sub(r":-?\d+: .*", "", line) for line in lines]
    lacking = [path for path, count in theirs.items() if ours.count(path) < count]
    assert theirs and not (plain and (lacking or note))
    for path in lacking:
        is_ignored = path.startswith(("out/", "node_modules/")) or path.endswith(".tmp")
        assert ("what git ignores" if is_ignored else "private files" if "secrets" in path else path) in note


def test_the_users_own_rules_hold_when_an_included_config_names_them(workspace, home):
    git(workspace, "init")
    own = {".gitconfig": "[include]\npath = .more\n", ".more": "[core]\nexcludesFile = ~/.skip\n", ".skip": "*.tmp\n"}
    write(home.parent, own)
    write(workspace, {"a.tmp": "walrus", "a.c": "walrus"})
    assert search(workspace, "walrus") == (["a.c:1: walrus"], "left out: what git ignores")


@pytest.mark.parametrize(
    "config",
    [
        '[core]\nexcludesFile = ~/.skip\n[includeIf "gitdir:~/job/"]\npath = .job\n',
        "[include]\npath = .job\n[core]\nexcludesFile = ~/.skip\n",
        '[includeIf "gitdir:~/job/"]\npath = .job\n' * 16 + "[core]\nexcludesFile = ~/.skip\n",
    ],
    ids=["for other repositories", "overridden", "many"],
)
def test_an_included_config_does_not_displace_the_users_own_rules(workspace, home, config):
    git(workspace, "init")
    write(home.parent, {".gitconfig": config, ".skip": "*.tmp", ".job": "[core]\nexcludesFile = ~/.c", ".c": "*.c"})
    write(workspace, {"a.tmp": "walrus", "a.c": "walrus"})
    assert search(workspace, "walrus") == (["a.c:1: walrus"], "left out: what git ignores")
