"""Orphaned and surplus MCP servers, and what only looks like them."""

import os
import subprocess
import sys

from reaper.crowd import SERVER, alive, reasons, tree

from support.waiting import until

SUBREAPER = "import ctypes; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)"


def test_orphans_are_ended_under_pid_one_and_under_a_subreaper(crowd, reap):
    deep = crowd.orphan(f"server(sys.executable, {SERVER!r}, '3')")
    path, _ = crowd.script("parent.py", "server('sleep', '600'); sys.exit()")
    manager = crowd.stand_in(name="manager.py", setup=f"{SUBREAPER}\nsubprocess.run([sys.executable, {str(path)!r}])")
    until(lambda: len(tree(deep)) == 4)
    orphans = [crowd.adopt(process.pid) for process in (*tree(deep), *manager.children())]
    assert set(reasons(reap()["targets"])) == {orphan.pid for orphan in orphans}
    assert len(orphans) == 5
    assert not any(map(alive, orphans))
    assert alive(manager)


def test_an_orphan_is_found_after_the_log_was_rotated_away(crowd, reap):
    orphan = crowd.orphan("server('sleep', '600')")
    crowd.log.rename(f"{crowd.log}.1")
    os.unlink(f"{crowd.log}.1")
    assert list(reasons(reap()["targets"])) == [orphan.pid]


def test_the_same_server_started_by_another_program_is_spared(crowd, reap):
    command = (sys.executable, SERVER, "0")
    theirs = crowd.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    their_orphan = crowd.orphan(f"child(*{command!r}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)")
    with crowd.log.open("a") as log:
        logging_here = crowd.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
    report = reap()
    assert report["targets"] == []
    assert reasons(report["spared"]) == {logging_here.pid: "another program may still be using it"}
    assert all(map(alive, (theirs, their_orphan, logging_here)))


def test_a_browser_or_daemon_that_inherited_the_log_is_spared(crowd, reap):
    browser = crowd.orphan(f"server({crowd.program('firefox')!r}, '600')")
    daemon = crowd.orphan(f"child('sleep', '600', stderr=open({str(crowd.log)!r}, 'a'))")
    report = reap()
    assert (report["targets"], set(reasons(report["spared"]))) == ([], {browser.pid, daemon.pid})


def test_a_watchdog_whose_parent_lives_is_spared_whatever_that_parent_is(crowd, reap):
    path, wait = crowd.script("mcp_stdio_watchdog.py")
    setup = f"one = server(sys.executable, {str(path)!r}, '--ppid', str(os.getpid()), '--', 'x')"
    embedder = crowd.stand_in(name="bot.py", setup=setup)
    wait()
    assert reasons(reap()["spared"]) == {
        embedder.children()[0].pid: f"the program that started it, pid {embedder.pid}, is alive"
    }


def test_a_server_that_is_restarted_during_the_grace_period_goes_too(crowd, reap, tmp_path):
    record = tmp_path / "heir"
    restart = f"signal.signal(15, lambda *_: open({str(record)!r}, 'w').write(str(child('sleep', '600').pid)))"
    path, wait = crowd.script("wrapper.py", restart)
    wrapper = crowd.orphan(f"server(sys.executable, {str(path)!r})")
    wait()
    reap()
    assert not alive(wrapper)
    until(lambda: not os.path.exists(f"/proc/{record.read_text()}/fd/0"))


def test_surplus_copies_are_reported_and_ended_only_on_request(crowd, reap):
    gateway = crowd.stand_in(
        "gateway",
        setup="""old, used, leaked = [server('sleep', '600') for _ in range(3)]
leaked.stdin.close()
other_account = server('sleep', '600', env=os.environ | {'ACCOUNT': 'other'})""",
    )
    old, used, leaked, other_account = sorted(gateway.children(), key=lambda child: (child.create_time(), child.pid))
    report = reap()
    assert report["targets"] == []
    assert {entry["pid"] for entry in report["spared"] if entry["kind"] == "surplus"} == {old.pid, leaked.pid}
    assert set(reasons(reap(surplus=True)["targets"])) == {old.pid, leaked.pid}
    assert list(map(alive, (gateway, old, used, leaked, other_account))) == [True, False, True, False, True]
