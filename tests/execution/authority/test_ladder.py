import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from hermes_planner import Host, Layer
from hermes_planner.evals.golden import suite
from hermes_planner.execution.authority import state
from hermes_planner.execution.authority.state import current, is_paused
from hermes_planner.execution.authority.track_record import demote_automatically
from hermes_planner.execution.plugins.extensions import Extensions
from hermes_planner.execution.read.catalog import STARTING_RUNGS
from support.files import write
from support.surfaces import ANSWER, QUESTION, READ

FORCE = ("--force", "--reason", "a trial")


def rung(folder, capability="read_file"):
    return current(folder).rungs.get(capability, "shadow")


def self_demotions(store):
    return [receipt.stored for receipt in store.newest_first("read_file") if receipt.actor == "planner"]


def test_promotion_waits_for_enough_turns_and_names_its_evidence(agent, planner, small_suite, folder, store, whole):
    planner("demote", "read_file")
    agent.turns(29)
    whole(planner("promote", "read_file", status=1))
    assert not agent.is_briefed()  # Rehearsed, which is the thirtieth.
    changed = planner("promote", "read_file", "--json")
    assert (changed["from"], changed["to"], changed["forced"]) == ("rehearse", "brief", False)
    suite_ran, record, threshold = store.find(changed["receipt"]).stored["evidence"]
    turns = [receipt.id for receipt in store.newest_first("turn")]
    assert (suite_ran["passed"], threshold["precision"]) == (True, 0.7)
    assert [record[name] for name in ("hits", "turns", "from", "to")] == [30, 30, turns[-1], turns[0]]
    assert agent.is_briefed()


def test_enough_turns_with_poor_precision_do_not_promote(agent, planner, small_suite, folder, store, whole):
    planner("demote", "read_file")
    agent.turns(22)
    agent.turns(8, reads=())
    whole(planner("promote", "read_file", status=1))
    assert (rung(folder), next(store.newest_first()).decision) == ("rehearse", "refuse")


def test_force_needs_a_reason_and_keeps_the_order_of_the_rungs(planner, small_suite, folder, store, whole):
    planner("demote", "session_search")
    whole(planner("promote", "session_search", "--force", "--reason", " ", status=2))
    promoted = [planner("promote", "session_search", *FORCE, "--json") for _ in range(2)]
    assert [(change["to"], change["forced"]) for change in promoted] == [("rehearse", True), ("brief", True)]
    assert store.find(promoted[0]["receipt"]).reason == "a trial"
    planner("promote", "session_search", *FORCE, status=1)


def test_a_failing_suite_stops_even_a_forced_promotion_and_never_a_demotion(planner, small_suite, folder, store, whole):
    assert [planner("demote", "write_file", "--json")["to"] for _ in range(2)] == ["propose"] * 2
    baseline = small_suite.baseline.read_text()
    small_suite.baseline.unlink()
    for capability in ("session_search", "write_file"):
        whole(planner("promote", capability, *FORCE, status=1))
        assert next(store.newest_first(capability)).outcome == "refused"
    assert rung(folder, "session_search") == "rehearse"
    assert planner("demote", "session_search", "--json")["to"] == "shadow"
    small_suite.baseline.write_text(baseline)
    assert planner("promote", "write_file", "--json")["to"] == "act"


@pytest.mark.parametrize("capability", ["session_search", "write_file"])
def test_a_demotion_while_the_suite_runs_is_not_undone(planner, small_suite, workspace, monkeypatch, capability, whole):
    run_suite = suite.run_suite

    def demoted_meanwhile(**options):
        planner("demote", capability)
        return run_suite(**options)

    monkeypatch.setattr(suite, "run_suite", demoted_meanwhile)
    paths = ("--path", workspace) if capability == "write_file" else ()
    whole(planner("promote", capability, *paths, *FORCE, status=1))
    whole(planner("demote", capability))


@pytest.mark.parametrize("capability", ["web_search", "skills_list", "terminal"])
def test_a_read_without_a_confined_reader_cannot_be_promoted(planner, small_suite, folder, capability):
    planner("promote", capability, *FORCE, status=1)
    assert rung(folder, capability) == "shadow"


def test_an_installed_extensions_reader_can_be_promoted(planner, small_suite, folder, tmp_path, monkeypatch):
    source = """from hermes_planner import Reader, Record, hookimpl
@hookimpl
def read_capabilities():
    return [Reader(name="read_ledger", arguments=Record, function="ledger_reader:read")]
"""
    metadata = {
        "METADATA": "Name: ledger\nVersion: 1\n",
        "entry_points.txt": "[hermes_planner]\nledger = ledger_reader\n",
    }
    write(write(tmp_path / "site", {"ledger_reader.py": source}) / "ledger-1.dist-info", metadata)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert planner("promote", "read_ledger", *FORCE, "--json")["to"] == "rehearse"
    assert rung(folder, "read_ledger") == "rehearse"


@pytest.mark.parametrize("name", ["read_fiel", "READ_FILE", "read-file"])
def test_a_misspelt_name_is_not_taken_for_some_write(planner, name, whole):
    whole(planner("demote", name, status=2))


def test_a_poor_record_costs_one_rung_and_only_a_person_undoes_that(agent, planner, small_suite, folder, store):
    agent.turns(19, reads=())
    assert rung(folder) == "brief"
    agent.turns(3, reads=())
    (demotion,) = self_demotions(store)
    assert (demotion["previous"], demotion["rung"], demotion["evidence"][0]["turns"]) == ("brief", "rehearse", 20)
    assert not (folder / "authority.toml").exists()

    agent.turns(30)
    planner("pause")
    planner("resume")
    assert planner("receipts", "prune", "--older-than", "0s", "--dry-run", "--json")["removed"] == 52
    assert not agent.is_briefed()
    assert not planner("promote", "read_file", "--json")["forced"]
    assert agent.is_briefed()
    assert len(self_demotions(store)) == 1


def test_pruning_does_not_undo_a_self_demotion(agent, planner, folder):
    agent.turns(20, reads=())
    assert planner("receipts", "prune", "--older-than", "0s", "--json")["removed"] == 20
    assert rung(folder) == "rehearse"


def test_a_forced_promotion_is_judged_on_what_follows_it(agent, planner, small_suite, folder, store):
    agent.turns(20, reads=())
    planner("promote", "read_file", *FORCE)
    agent.turns(19, reads=())
    assert rung(folder) == "brief"
    agent.turns(1, reads=())
    assert (rung(folder), len(self_demotions(store))) == ("rehearse", 2)


def test_processes_that_see_the_same_demotion_leave_one_receipt(agent, folder, store):
    agent.turns(20, reads=(), rungs={"read_file": "shadow"})
    assert not self_demotions(store)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: demote_automatically(folder, STARTING_RUNGS, ["read_file"]), range(8)))
    assert (rung(folder), len(self_demotions(store))) == ("rehearse", 1)


def test_briefings_that_are_mostly_read_again_are_demoted(agent, folder, store, whole):
    agent.turns(20, flags=READ, anyway=["budget.md"])
    assert rung(folder) == "rehearse"
    whole(self_demotions(store)[0]["reason"])


@pytest.mark.parametrize(
    ("file", "how", "judged"),
    [
        ("small", {}, {"planned": 1}),
        ("small", {"flags": READ}, {"briefed": 1}),
        ("long line\n" * 5000, {"flags": READ}, None),
        ("small", {"ending": "interrupted"}, None),
        ("small", {"host": lambda: Host(tools=frozenset({"todo"}))}, None),
        ("small", {"host": lambda: Host(refusal=lambda path: "forbidden")}, None),
    ],
    ids=["unbriefed", "briefed", "cut", "interrupted", "no such tool", "refused"],
)
def test_a_read_that_the_agent_did_not_do_is_a_miss_only_in_a_fair_test(agent, store, file, how, judged):
    write(agent.workspace, {"budget.md": file})
    agent.turns(1, reads=(), **how)
    receipt = next(store.newest_first()).stored
    assert "read_file" in [task["capability"] for task in receipt["plan"]["tasks"]]
    assert receipt["record"].get("read_file") == judged


def test_plan_obeys_the_ladder_and_the_pause(agent, planner):
    def planned():
        plan = planner("plan", QUESTION, "--cwd", agent.workspace, "--read", "--json")
        return plan["tasks"][0]["verdict"], ANSWER in plan["briefing"]

    assert planned() == ("brief", True)
    planner("pause")
    assert planned() == ("shadow", False)
    planner("resume")
    planner("demote", "read_file")
    assert planned() == ("rehearse", False)


@pytest.mark.parametrize(
    "text", ["rungs = = 1", "version = 2", '[rungs]\nread_file = "trust"', 'paused = "no"', "x = 1"]
)
def test_a_broken_file_fails_closed_is_kept_and_can_still_be_narrowed(
    agent, planner, small_suite, folder, store, text, whole
):
    (folder / "authority.toml").write_text(text)
    assert is_paused(folder) and not agent.is_briefed()
    assert "authority.toml" in next(store.newest_first()).reason
    whole(planner("promote", "session_search", *FORCE, status=2))
    whole(planner("resume", status=2))
    planner("demote", "read_file")
    planner("pause")
    assert (folder / "authority.toml").read_text() == text
    (folder / "authority.toml").unlink()
    assert (rung(folder), is_paused(folder)) == ("rehearse", True)


def test_with_damaged_receipts_nothing_is_read_and_demote_still_works(agent, planner, folder, store, whole):
    store.path.write_bytes(b"not a database" * 100)
    assert Layer(flags=()).plan(QUESTION, cwd=agent.workspace, read=True)["briefing"] == ""
    whole(planner("demote", "read_file"))
    store.path.unlink()
    assert rung(folder) == "rehearse"


def test_an_edit_by_hand_narrows_and_never_widens(agent, planner, folder):
    planner("pause")
    edit = 'paused = false\r\n[rungs]\r\nsession_search = "brief"\r\nread_file = "shadow"\r\n'
    (folder / "authority.toml").write_bytes(edit.encode("utf-8-sig"))
    assert (rung(folder, "session_search"), rung(folder), is_paused(folder)) == ("rehearse", "shadow", True)


def test_a_promotion_that_fails_halfway_widens_nothing(agent, planner, small_suite, folder, store, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left on device")

    planner("demote", "read_file")
    (folder / "authority.toml").unlink()
    monkeypatch.setattr("os.fsync", full_disk)
    planner("promote", "read_file", *FORCE, status=2)
    assert (rung(folder), next(store.newest_first()).outcome) == ("rehearse", "failed")
    assert not list(folder.glob("*authority.toml*"))


def test_commands_at_the_same_time_lose_no_change(cli, folder):
    commands = [("demote", "read_file"), ("demote", "read_file"), ("demote", "search_files"), ("pause",)]
    with ThreadPoolExecutor(4) as pool:
        assert [done.returncode for done in pool.map(lambda command: cli(*command), commands)] == [0] * 4
    grants = state.load_grants(folder)
    assert (grants.paused, grants.rungs) == (True, {"read_file": "shadow", "search_files": "rehearse"})


def test_erasing_a_self_demotion_from_the_derived_rows_is_found_by_verify(agent, planner, store, whole):
    planner("demote", "read_file")
    with closing(sqlite3.connect(store.path)) as db, db:
        db.execute("DELETE FROM lasting")
    whole(planner("receipts", "verify", status=1))


def test_every_built_in_reader_has_a_starting_rung(folder):
    assert set(Extensions.load((), folder, installed=False).readers) == set(STARTING_RUNGS)


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["deleted", "emptied"])
def test_a_self_demotion_outlives_the_receipts(agent, planner, small_suite, folder, store, lose):
    agent.turns(20, reads=())
    lose(store.path)
    assert rung(folder) == "rehearse"
    planner("promote", "read_file", *FORCE)
    assert rung(folder) == "brief"


def test_a_collector_can_tell_the_same_demotion_in_two_records_apart(agent, folder, store):
    ids = set()
    for _ in range(2):
        agent.turns(20, reads=())
        ids.add(self_demotions(store)[0]["id"])
        store.path.unlink()
        (folder / "demotions.toml").unlink()
    assert len(ids) == 2


def test_the_note_of_self_demotions_cannot_widen_and_fails_closed(agent, planner, folder):
    (folder / "demotions.toml").write_text('[rungs]\nsession_search = "brief"\nweb_search = "brief"\n')
    assert (rung(folder, "session_search"), rung(folder, "web_search")) == ("rehearse", "shadow")
    (folder / "demotions.toml").write_text("rungs = = 1")
    assert is_paused(folder) and "demotions.toml" in planner("report")
    assert planner("demote", "read_file", "--json")["to"] == "rehearse"


def test_a_pause_on_top_of_one_made_by_hand_cannot_be_edited_away(agent, planner, folder, whole):
    (folder / "authority.toml").write_text("paused = true\n")
    planner("pause")
    whole(planner("pause"))
    (folder / "authority.toml").write_text("paused = false\n")
    assert is_paused(folder)


def test_a_write_is_demoted_even_when_the_receipts_are_damaged(planner, folder, whole):
    write(folder, {"receipts.db": "not a database" * 50})
    changed = planner("demote", "patch", "--json")
    assert (changed["to"], changed["receipt"]) == ("propose", None)
    whole(*changed["problems"])


@pytest.mark.parametrize(("capability", "rungs"), [("read_file", ["brief", "rehearse"]), ("patch", ["act", "propose"])])
def test_reads_and_writes_leave_receipts_of_one_shape(planner, small_suite, store, capability, rungs):
    down, up = planner("demote", capability, "--json"), planner("promote", capability, *FORCE, "--json")
    common = {"schema", "id", "time", "closed", "actor", "asked", "decision", "reason", "evidence", "dry_run"}
    for result, (previous, new) in ((down, rungs), (up, rungs[::-1])):
        stored = store.find(result["receipt"]).stored
        own = {name: value for name, value in stored.items() if name not in common}
        expected = {"capability": capability, "previous": previous, "rung": new, "forced": result["forced"]}
        assert own == expected | {"outcome": "completed"}


@pytest.mark.parametrize("capability", ["read_file", "patch"])
def test_nothing_is_promoted_unless_its_receipt_closes(planner, small_suite, store, capability):
    lowered = planner("demote", capability, "--json")["to"]
    with closing(sqlite3.connect(store.path)) as db, db:
        db.execute(
            "CREATE TRIGGER t BEFORE INSERT ON entries WHEN new.phase = 'close' BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
    planner("promote", capability, *FORCE, status=2)
    assert planner("demote", capability, "--json")["from"] == lowered


def test_a_write_whose_demotion_cannot_be_stored_is_not_said_to_be_demoted(planner, home, store):
    planner("demote", "terminal")
    with closing(sqlite3.connect(store.path.with_name("queue.db"))) as db, db:
        db.execute("CREATE TRIGGER t BEFORE INSERT ON rungs BEGIN SELECT RAISE(FAIL, 'full'); END")
    planner("demote", "patch", status=2)
    assert next(store.newest_first("patch")).outcome == "failed"


def test_what_the_commands_print(shown, small_suite, workspace, snapshot):
    write(workspace, {"cart.py": ""})
    commands = [
        (0, "demote", "read_file"),
        (1, "promote", "read_file"),
        (0, "promote", "read_file", *FORCE),
        (1, "promote", "read_file"),
        (2, "promote", "read_file", "--path", workspace),
        (1, "promote", "web_search"),
        (1, "promote", "skills_list"),
        (1, "promote", "terminal"),
        (0, "demote", "patch"),
        (0, "demote", "patch"),
        (1, "promote", "patch", "--path", workspace),
        (0, "promote", "patch"),
        (1, "promote", "patch"),
        (1, "promote", "patch", "--path", workspace),
        (1, "promote", "patch", "--path", workspace / "cart.py", *FORCE),
        (2, "promote", "patch", "--path", workspace, "--for", "31d", *FORCE),
        (0, "promote", "patch", "--path", workspace, *FORCE),
        (0, "demote", "patch"),
        (2, "demote", "read_fiel"),
        (2, "demote", "todo"),
        (0, "pause"),
        (0, "pause"),
        (0, "resume"),
        (0, "resume"),
    ]
    printed = ""
    for status, *arguments in commands:
        typed = " ".join(map(str, arguments)).replace(str(workspace), "work")
        printed += f"$ {typed}\n{shown(*arguments, status=status)}"
    assert re.sub(r"\d{4}-\S+\+00:00", "TIME", re.sub(r"\b[0-9a-f]{16}\b", "ID", printed)) == snapshot
