import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from hermes_planner import Layer, Skip
from hermes_planner.execution.notes import health
from hermes_planner.execution.notes.vault import LastRun
from support.files import write
from support.waiting import until


def counts(result):
    return [result[name] for name in ("notes", "added", "updated", "removed")]


def test_only_what_changed_is_indexed_again(notes):
    notes.write({"a.md": "alpha", "b.md": "bravo", "c.md": "charlie"})
    assert counts(notes.index()) == [3, 3, 0, 0]
    assert counts(notes.index()) == [3, 0, 0, 0]
    before = (notes.root / "a.md").stat()
    notes.write({"a.md": "omega", "d.md": "delta"})
    os.utime(notes.root / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (notes.root / "b.md").unlink()
    assert counts(notes.index()) == [3, 1, 1, 1]
    assert sorted(notes.found("omega bravo delta")) == ["a.md", "d.md"]


def test_a_note_is_never_quoted_in_its_old_form(notes, tmp_path):
    notes.write(dict.fromkeys(["edited.md", "rewritten.md", "deleted.md", "linked.md", "private.md"], "boiler OLD"))
    notes.write({"renamed.md": "---\naliases: [heater]\ntags: [home]\n---\n"}).index()
    notes.write({"edited.md": "boiler NEW", "rewritten.md": "something else", "renamed.md": "nameless"})
    for name in ("deleted.md", "linked.md"):
        (notes.root / name).unlink()
    (notes.root / "linked.md").symlink_to(write(tmp_path, {"outside.md": "boiler"}) / "outside.md")
    notes.configure('exclude = ["private.md"]')
    assert [(hit["path"], hit["passages"][0]["text"]) for hit in notes.search("boiler")] == [
        ("edited.md", "boiler NEW")
    ]
    assert [notes.read(name) for name in ("deleted", "linked", "private", "heater", "../outside.md")] == [None] * 5
    assert notes.found("#home") == []


def test_a_note_younger_than_the_index_is_still_read_by_its_name(notes):
    notes.index()
    assert notes.write({"Daily/2026_03_09.md": "Rain."}).read("2026-03-09")["path"] == "Daily/2026_03_09.md"


def test_what_is_private_is_passed_over_and_what_is_unreadable_is_named(notes, cli, tmp_path):
    private = [".obsidian/a.md", ".trash/a.md", "Diary/a.md", "x/a.draft.md", "secrets.txt", ".env", "photo.png"]
    notes.write(dict.fromkeys([*private, "good.md", "new\nline.md"], "boiler"))
    notes.write({"latin.md": b"boiler \xe9", "big.md": "boiler " * 400_000})
    (notes.root / "elsewhere").symlink_to(write(tmp_path / "outside", {"a.md": "boiler"}))
    os.mkfifo(notes.root / "pipe.md")
    notes.configure('exclude = ["Diary/", "*.draft.md"]')
    done = cli("brain", "index")
    assert (done.returncode, sorted(done.stdout.splitlines())) == (
        0,
        [
            "Notes indexed: 1 (1 added, 0 updated, 0 removed)",
            "Skipped big.md: larger than 2 MiB",
            "Skipped elsewhere: a link, which is never followed",
            "Skipped latin.md: binary, or text that is not UTF-8",
            "Skipped new\\nline.md: its name holds a control character, or is not UTF-8",
            "Skipped pipe.md: a pipe, device or link, not a regular file",
        ],
    )
    summary = re.sub(r"as of .* UTC", "as of TIME", health.report(notes.home).summary)
    assert summary == f"{notes.root}, 1 notes as of TIME, 5 skipped (`brain index` names them)"


def test_a_killed_run_shows_progress_and_the_next_goes_on_from_there(notes, snapshot):
    notes.write({f"{number}.md": f"word{number} " * 40 for number in range(3000)})
    command = [sys.executable, "-m", "hermes_planner", "brain", "index"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as run:
        (indexer,) = until(psutil.Process(run.pid).children)
        assert run.stderr.readline() == "Indexing: 500 of 3,000\n"
        indexer.kill()
        assert run.stderr.read().splitlines()[-1] == snapshot
    result = notes.index()
    assert result["notes"] == 3000 and result["added"] <= 2500
    assert notes.found("word7") == ["7.md"]


HALF_A_TRANSACTION = """
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM notes; CREATE TABLE x AS SELECT zeroblob(900000)")
os._exit(0)
"""


@pytest.mark.parametrize("damage", ["half a transaction", "garbage"])
def test_a_damaged_index_is_a_skip_and_repairs_itself(notes, run_tasks, damage):
    notes.write({"a.md": "boiler"}).index()
    file = notes.vault.index_file
    if damage == "half a transaction":
        subprocess.run([sys.executable, "-c", HALF_A_TRANSACTION, file], check=True)
    else:
        Path(file).write_bytes(b"garbage" * 999)
    with pytest.raises(Skip):
        notes.search("boiler")
    until(lambda: "== a.md\nboiler" in run_tasks(("search_notes", {"query": "boiler"}))["briefing"])


def test_a_live_turn_refreshes_the_index_and_a_mere_plan_does_not(notes, workspace):
    notes.write({"a.md": "boiler"})
    with Layer(flags=["SHADOW", "READ"]) as layer:
        layer.plan("check my notes about the boiler", cwd=workspace)
        layer.begin("check my notes about the boiler", cwd=workspace).end()
    assert not os.path.exists(notes.vault.index_folder)

    with Layer(flags=["SHADOW", "READ", "BRAIN"]) as layer:

        def after_a_turn(count):
            layer.begin("hello", cwd=workspace).end()
            return (last := LastRun.load(notes.vault)) and last.notes == count

        until(lambda: after_a_turn(1))
        notes.write({"b.md": "kettle"})
        until(lambda: after_a_turn(2))
    assert notes.found("kettle") == ["b.md"]


def test_a_paused_layer_starts_no_indexer(notes, workspace, cli):
    assert cli("pause").returncode == 0
    with Layer(flags=["SHADOW", "READ", "BRAIN"]) as layer:
        layer.begin("check my notes about the boiler", cwd=workspace).end()
    assert not os.path.exists(notes.vault.index_folder)


def test_search_needs_no_index_command_first_and_prints_text_as_text(notes, cli):
    notes.write({"a b.md": "## Heat\nboiler \x1b[2J"})
    assert cli("brain", "search", "boiler").stdout == "a b.md > Heat\n    boiler \\x1b[2J\n\n"
    assert [hit["path"] for hit in json.loads(cli("brain", "search", "boilers", "--json").stdout)] == ["a b.md"]


@pytest.mark.parametrize(
    "config",
    ["", 'vault = "~/gone"', 'vault = "~"', 'vault = "~"\ninbox = "../up"', 'url = "https://127.0.0.1:1"'],
    ids=["no vault", "gone", "a home", "inbox outside", "https"],
)
def test_a_bad_setting_is_one_line_with_its_cause(home, shown, config, snapshot):
    write(home, {"plugin-data/planner/config.toml": f"[brain]\n{config}"})
    assert shown("brain", "index", status=2) == snapshot


def test_health_tells_an_earlier_releases_index_from_none(notes):
    def summary():
        return health.report(notes.home).summary.removeprefix(f"{notes.root}, ")

    assert summary() == "not indexed yet (`brain index` does it now)"
    notes.write({"a.md": "A note"}).index()
    earlier = {"version": 1, "root": str(notes.root), "time": 1.0, "first_skipped": [], "index_stamp": ""}
    write(Path(notes.vault.index_folder), {"last-run.json": json.dumps(earlier)})
    assert summary() == "its index is rebuilt when it is next used (`brain index` does it now)"


def test_health_names_a_vault_that_is_gone(notes, snapshot):
    assert health.report(notes.home).problems == ()
    notes.root.rmdir()
    assert [problem.replace(str(notes.root), "VAULT") for problem in health.report(notes.home).problems] == snapshot
