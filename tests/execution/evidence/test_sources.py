import json
import unicodedata

import pytest

from hermes_planner import Layer
from hermes_planner.execution.evidence.workspace import MAX_NEAR
from hermes_planner.execution.installed.host import operator_host
from hermes_planner.planner.evidence import Change, Held
from support.files import write
from support.plans import Fixed


@pytest.fixture
def look(workspace):
    """The evidence of one turn, in a layer that lives across turns."""
    witness = Fixed()
    with Layer(plugins=[witness]) as layer:

        def look(request="hello", **options):
            layer.plan(request, cwd=workspace, **options)
            return witness.evidence

        yield look


def paths(evidence):
    return [entry.path for entry in evidence.entries]


def turn_with(tool, result, **arguments):
    call = {"id": "c1", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "user", "content": "earlier"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result if isinstance(result, str) else json.dumps(result)},
    ]


def test_evidence_holds_names_but_nothing_ignored_or_private(look, workspace):
    write(workspace, {".gitignore": "\ufeffout/\r\n\\\r\n", "out/a.js": "", ".env": "", "src/b.py": "12345"})
    evidence = look()
    assert (paths(evidence), evidence.complete) == ([".gitignore", "src", "src/b.py"], True)
    assert (evidence.entries[-1].size, evidence.entries[-1].source) == (5, "workspace")
    assert "out/a.js" in paths(look("What is in out/a.js?"))


def test_a_gitignore_pattern_with_many_wildcards_is_matched_at_once(look, workspace):
    names = ["a" * 250, "a" * 250 + "b", "全角\u3000名.md"]
    write(workspace, {".gitignore": "*a" * 30 + "*b\n" + "*" * 30 + "c\n", "c": ""} | dict.fromkeys(names, ""))
    assert paths(look()) == [".gitignore", names[0], names[2]]


def test_a_gitignore_line_of_open_brackets_ignores_nothing_and_is_read_at_once(look, workspace):
    write(workspace, {".gitignore": "[" * 500_000 + "\nb.md\n", "[": "", "b.md": ""})
    assert paths(look()) == [".gitignore", "["]


def test_an_ignored_file_counts_beside_its_namesake_elsewhere(look, workspace):
    write(workspace, {".gitignore": "logs/", "logs/app.log": "", "docs/app.log": ""})
    assert {"logs/app.log", "docs/app.log"} <= set(paths(look("Any errors in app.log?")))
    assert "logs/app.log" not in paths(look("Any errors in docs/app.log?"))


def test_a_large_workspace_gives_bounded_evidence_that_still_has_what_is_named(look, workspace):
    deep = "z/y/x/" + unicodedata.normalize("NFD", "Résumé.md")
    write(workspace, {f"d{n % 30}/f{n}.txt": "" for n in range(3000)} | {deep: ""})
    assert len(paths(look())) == MAX_NEAR
    evidence = look("Summarise résumé.md")
    assert deep in paths(evidence) and not evidence.complete


def test_skills_and_memories_are_evidence(look, home):
    write(home, {"skills/ops/deploy/SKILL.md": "", "skills/.hub/x/SKILL.md": "", "memories/USER.md": "Tea\n§\nCats\n"})
    assert (look().texts("skill"), look().texts("memory")) == (("deploy",), ("Tea", "Cats"))


def test_a_read_file_is_held_until_it_changes(look, workspace):
    write(workspace, {"a.md": "one", "b.md": "one"})
    look(session="s")
    history = turn_with("read_file", {"content": "1|one"}, path="./a.md")
    assert look(session="s", history=history).held == (Held(path="a.md", how="read"),)

    write(workspace, {"a.md": "two!", "c.md": ""})
    evidence = look(session="s", history=history)
    assert evidence.changes == (Change(path="a.md", kind="modified"), Change(path="c.md", kind="new"))
    later = look(session="s", history=history)
    assert later.held[0].stale and later.changes == ()
    assert look(session="another").changes == ()


@pytest.mark.parametrize("result", [{"error": "File not found"}, "[read_file] read a.md from line 1 (900 chars)"])
def test_a_failed_or_compressed_read_is_not_held(look, workspace, result):
    write(workspace, {"a.md": "one"})
    assert look(history=turn_with("read_file", result, path="a.md")).held == ()


def test_what_the_agent_wrote_is_no_news_to_it(look, workspace):
    look(session="s")
    write(workspace, {"a.md": "one"})
    evidence = look(session="s", history=turn_with("write_file", {"bytes_written": 3}, path="a.md", content="one"))
    assert (evidence.held, evidence.changes) == ((Held(path="a.md", how="written"),), ())


def test_each_file_of_a_patch_counts_as_written(look, workspace):
    look(session="s")
    write(workspace, {"a.md": "one", "b.md": "two"})
    result = {"success": True, "files_modified": [str(workspace / "a.md"), str(workspace / "b.md")]}
    evidence = look(session="s", history=turn_with("patch", result, mode="patch", patch="*** Begin Patch"))
    assert ([held.path for held in evidence.held], evidence.changes) == (["a.md", "b.md"], ())


def test_odd_messages_are_passed_over(look):
    calls = [None, {"function": None}, {"id": 1, "function": {"name": "read_file", "arguments": "{"}}]
    history = [{}, {"role": "user", "content": [{"type": "image_url"}, 3]}, {"role": "assistant", "tool_calls": calls}]
    assert look(history=[*history, {"role": "tool", "tool_call_id": 1}]).earlier_turns == 1


def test_skills_are_those_that_hermes_lists(home, workspace, tmp_path):
    config = f"skills:\n  external_dirs: [{tmp_path}/team]\n  disabled: [old-report]\n  platform_disabled: {{cli: [b]}}"
    write(home, {"config.yaml": config, "skills/work/a/SKILL.md": "", "skills/b/SKILL.md": ""})
    write(home, {"skills/report/SKILL.md": "---\ndescription: x\nname: 'old-report'\n---\n"})
    write(tmp_path, {"team/deploy/SKILL.md": "---\r\nname: ship-it\r\n---\r\nname: other"})
    strategy = Fixed()
    with Layer(plugins=[strategy]) as layer:
        layer.plan("hello", cwd=workspace, host=operator_host)
    assert strategy.evidence.texts("skill") == ("a", "ship-it")
