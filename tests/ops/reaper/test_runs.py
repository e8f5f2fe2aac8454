"""Limits, receipts, the lock and what the commands print."""

import itertools
import json
import os
import re
import subprocess
import sys
import time

import psutil
import pytest

from hermes_planner.execution.receipts.store import ReceiptStore, StoreError
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.execution.storage.locking import locked
from hermes_planner.execution.storage.state_files import save_record
from hermes_planner.ops.cli import main
from hermes_planner.ops.reaper import health, programs
from hermes_planner.ops.reaper.memory import tightest_limit
from hermes_planner.ops.reaper.scan import ProcessScan
from hermes_planner.ops.terminal.quantities import parse_duration, parse_size
from support.files import write
from support.processes import alive, in_a_day, reasons
from support.varying import steady
from support.waiting import until

MB = 2**20


def type_at(session, moment):
    os.utime(f"/proc/{session.pid}/fd/0", (moment, moment))


def test_over_the_memory_limit_the_longest_idle_go_first_until_hermes_fits(crowd, reap, home):
    sessions = [crowd.stand_in(setup="ballast = b'x' * 60 * 2**20") for _ in range(4)]
    for session, idle in zip(sessions, (600, 3000, 1200, 0), strict=True):
        type_at(session, in_a_day() - idle)
    assert reap(max_memory=1024 * MB, min_idle=15)["targets"] == []
    report = reap(max_memory=sum(hermes.pss for hermes in ProcessScan(home).hermes) - 90 * MB, min_idle=15)
    assert list(map(alive, sessions)) == [True, False, False, True]
    assert all("over its limit" in reason for reason in reasons(report["targets"]).values())


def test_a_limit_that_cannot_be_met_ends_nothing_that_is_in_use_or_at_work(crowd, reap, home, snapshot):
    typing, working = crowd.stand_in(), crowd.stand_in(setup="child('sleep', '600')")
    gateway = crowd.stand_in("gateway")
    type_at(typing, in_a_day() - 100)
    report = reap(max_memory=MB, min_idle=600)
    assert (report["targets"], report["over_limit"] > 0) == ([], True)
    assert all(map(alive, (typing, working, gateway)))
    assert steady(health.report(home).problems[0]) == snapshot


def test_no_receipt_no_kill(crowd, reap, home, snapshot):
    session = crowd.stand_in()
    write(data_folder(home), {"receipts.db": "damaged" * 100})
    with pytest.raises(StoreError):
        reap()
    assert alive(session)
    assert steady(health.report(home).problems[0]) == snapshot


def test_a_session_that_comes_back_to_life_before_the_signal_is_spared(crowd, reap, home):
    session, looks = crowd.stand_in(), itertools.count()

    def clock():
        if next(looks):
            type_at(session, in_a_day())
        return in_a_day()

    assert reap(clock=clock)["targets"] == []
    assert alive(session)
    assert [receipt.outcome for receipt in ReceiptStore(data_folder(home)).newest_first()] == ["spared"]


def test_secrets_and_control_characters_in_a_command_line_are_not_shown_or_stored(crowd, reap, home, cli):
    crowd.stand_in(setup="one = server('sh', '-c', 'sleep 600; :', '\\x1b[2J', '--api-key', 'hunter2', b'\\xff')")
    shown = cli("top").stdout
    assert "--api-key [REDACTED]" in shown
    assert "\x1b" not in shown
    assert "hunter2" not in json.dumps(reap())
    assert b"hunter2" not in (data_folder(home) / "receipts.db").read_bytes()


@pytest.mark.parametrize(
    "argv",
    [
        ["npm exec server --api-key hunter2 --verbose"],
        ["sh", "-c", "server --token 'hunter2 hunter2' --verbose"],
        ["server", "--pass", "hunter2", "--github-pat=hunter2", "--verbose"],
    ],
)
def test_a_secret_is_masked_however_the_command_line_is_split(argv):
    assert "hunter2" not in programs.shown(argv)
    assert programs.shown(argv).endswith("[REDACTED] --verbose")


def test_runs_never_overlap(crowd, cli, home, snapshot):
    orphan = crowd.orphaned_server()
    with locked(data_folder(home) / "reap.lock"):
        second = cli("reap", "--apply")
    assert (second.returncode, alive(orphan)) == (1, True) and second.stderr == snapshot
    assert str(orphan.pid) in cli("reap", "--apply").stdout
    assert not alive(orphan)


def test_a_run_that_finds_nothing_prints_nothing_and_is_still_recorded(crowd, cli, home):
    session = crowd.stand_in()
    assert health.report(home).summary == "not scheduled; never run"
    result = cli("reap", "--apply")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert health.report(home).summary.endswith("ago, nothing to end")
    assert f"{session.pid}  session" in cli("reap").stdout


def test_processes_that_vanish_during_the_scan_are_no_error(crowd, reap):
    with crowd.log.open("a") as log:
        crowd.start("sh", "-c", "while :; do /bin/true; done", stderr=log)
    assert [reap()["targets"] for _ in range(30)] == [[]] * 30


def test_a_process_that_denies_access_is_spared(crowd, home, snapshot):
    session = crowd.stand_in(setup="import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)")
    # Without its capabilities, root is refused like anyone else.
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    command = [*powerless, sys.executable, "-m", "hermes_planner", "reap", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert steady(reasons(report["spared"])[session.pid]) == snapshot


def test_top_counts_read_workers_as_the_layers_share_and_measures_pss(crowd, cli):
    path, wait = crowd.script("execution/launch.py", "ballast = b'x' * 50 * 2**20")
    session = crowd.stand_in(setup=f"child(sys.executable, {str(path)!r}, '--call')")
    wait()
    memory = json.loads(cli("top", "--json").stdout)["memory"]
    assert memory["layer"] == pytest.approx(session.children()[0].memory_full_info().pss, abs=5 * MB)
    assert memory["hermes"] > memory["layer"] > 50 * MB


@pytest.mark.parametrize(
    ("membership", "files", "source"),
    [
        ("0::/", {"memory.max": "1000", "memory.current": "500", "memory.stat": "inactive_file 100"}, "container"),
        (
            "0::/a.slice/b.service",
            {"a.slice/b.service/memory.max": "max", "a.slice/memory.max": "1000\n"}
            | {"a.slice/memory.current": "400", "a.slice/memory.stat": ""},
            "cgroup /a.slice",
        ),
        (
            "4:memory:/docker/1f\n3:cpu:/",
            {"memory/memory.limit_in_bytes": "1000", "memory/memory.usage_in_bytes": "450"}
            | {"memory/memory.stat": "total_inactive_file 50"},
            "container",
        ),
    ],
)
def test_the_tightest_limit_is_found_in_either_cgroup_version(tmp_path, membership, files, source):
    assert tightest_limit([membership], tmp_path)[:2] == ("machine", psutil.virtual_memory().total)
    assert tightest_limit([membership], write(tmp_path, files)) == (source, 1000, 400)


def test_durations_and_sizes_are_read_in_any_unit():
    assert [parse_duration(text) for text in ("15s", "90 min", "1.5H", "1h30m", "2 days", "1w")] == [
        *(15, 5400, 5400, 5400, 172_800, 604_800)
    ]
    assert [parse_size(text) for text in ("1.5G", "1536M", "1.5 GiB", "1.5gb")] == [1536 * MB] * 4


@pytest.mark.parametrize(
    "arguments",
    [
        *(["--idle", value] for value in ("14s", "0.2m", "6", "", "6x", "1,5h", "infh", "6h; reboot", "500ms")),
        ["--idle=-6h"],
        *(["--max-memory", value] for value in ("0G", "1500", "1,5G", "")),
        ["--max-memory", "1G", "--min-idle", "5s"],
        ["--min-idle", "1h"],
        ["--install-cron", "--remove-cron"],
    ],
)
def test_a_bad_option_is_refused_in_one_line_before_anything_happens(arguments, capsys, home):
    assert main(["reap", "--apply", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "unexpected" not in line
    assert not data_folder(home).exists()


def test_status_notices_a_schedule_that_does_not_fire_and_a_damaged_record(home, planner, snapshot):
    save_record(health.schedule_file(home), health.Schedule(time.time() - 3600, "cron"))
    assert steady(health.report(home).problems[0]) == snapshot
    health.LastRun(time.time()).save(home)
    assert health.report(home).problems == []
    for damaged in ("[", '{"version": 1}'):
        write(data_folder(home), {"reap-last-run.json": damaged})
        assert "reap-last-run.json" in planner("status", "--json")["parts"]["reaper"]["problems"][0]


def test_top_and_reap_print_a_session_with_its_server(crowd, cli, snapshot):
    session = crowd.stand_in(setup="one = server('sh', '-c', 'sleep 600; :')")
    until(lambda: len(session.children(recursive=True)) == 2)

    def lines(printed):
        """Without the session's own command line and idle time, and without other workers' processes."""
        varying = r"pts/\d+|(?<= )\d+s\b|/\S*python.*|(?<=SIZE) +(machine|container|cgroup).*"
        text = re.sub(varying, "…", steady(printed))
        return [" ".join(line.split()) for line in text.splitlines() if "access is denied" not in line]

    assert [lines(cli(command).stdout) for command in ("top", "reap")] == snapshot
