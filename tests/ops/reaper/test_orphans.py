"""Orphaned and surplus MCP servers, and what only looks like them."""

import json
import os
import subprocess
import sys

import pytest

from hermes_planner.ops.reaper import programs
from support.processes import SERVER, alive, reasons, tree
from support.waiting import until

SUBREAPER = "import ctypes; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)"
LISTENS = "listener = socket.create_server(('127.0.0.1', 0))"
WRITES = "output = open(__file__ + '.out', 'w')"
PIPES = "stdin=subprocess.PIPE, stdout=subprocess.PIPE"
SOCKETS = "stdin=(pair := socket.socketpair())[0], stdout=pair[0]"


@pytest.fixture
def stray(crowd):
    def start(name, setup="", streams="stdout=subprocess.DEVNULL"):
        """A script that writes to the MCP log, and whose parent is gone."""
        path, wait = crowd.script(name, setup)
        process = crowd.orphan(
            f"child(sys.executable, '-S', {str(path)!r}, stderr=open({str(crowd.log)!r}, 'a'), {streams})"
        )
        wait()
        return process

    return start


def test_orphans_are_ended_under_pid_one_and_under_a_subreaper(crowd, reap):
    deep = crowd.orphaned_server(sys.executable, SERVER, "3")
    crowd.configure("sleep", "600")
    path, _ = crowd.script("parent.py", "server('sleep', '600'); sys.exit()")
    manager = crowd.stand_in(name="manager.py", setup=f"{SUBREAPER}\nsubprocess.run([sys.executable, {str(path)!r}])")
    until(lambda: len(tree(deep)) == 4)
    orphans = [crowd.adopt(process.pid) for process in (*tree(deep), *manager.children())]
    assert set(reasons(reap()["targets"])) == {orphan.pid for orphan in orphans}
    assert len(orphans) == 5
    assert not any(map(alive, orphans))
    assert alive(manager)


def test_an_orphan_is_found_after_the_log_was_rotated_away(crowd, reap):
    orphan = crowd.orphaned_server()
    crowd.log.rename(f"{crowd.log}.1")
    os.unlink(f"{crowd.log}.1")
    assert list(reasons(reap()["targets"])) == [orphan.pid]


def test_the_same_server_started_by_another_program_is_spared(crowd, reap):
    command = (sys.executable, SERVER, "0")
    crowd.configure(*command)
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


def test_an_orphan_is_found_whatever_became_of_its_input(crowd, stray, reap):
    orphans = [
        stray("index.py", "loop = socket.socketpair()", SOCKETS),
        stray("index.py", LISTENS + ";" + WRITES, PIPES),
        stray("server.py", "os.close(0)", PIPES),
        stray("server.py", streams="stdin=subprocess.PIPE"),
    ]
    for orphan in orphans:
        crowd.configure(*orphan.cmdline())
    assert set(reasons(reap()["targets"])) == {orphan.pid for orphan in orphans}


def test_hermess_record_of_a_server_counts_only_for_that_very_process_with_a_servers_streams(crowd, reap, home):
    def orphan(streams):
        return crowd.orphan(f"child('sleep', '600', stderr=subprocess.PIPE, {streams})")

    server, recycled, command = orphan(PIPES), orphan(PIPES), orphan("stdout=subprocess.PIPE")
    ledger = [
        {"pid": process.pid, "create_time": process.create_time() - 60 * (process is recycled), "purpose": "mcp-helper"}
        for process in (server, recycled, command)
    ]
    (home / "spawn-ledger.json").write_text(json.dumps(ledger))
    assert list(reasons(reap()["targets"])) == [server.pid] and alive(recycled) and alive(command)


def test_a_server_whose_socket_or_output_still_has_a_client_is_spared(crowd, reap):
    path, _ = crowd.script("mcp_files.py")
    start = f"child(sys.executable, '-S', {str(path)!r}, stderr=open({str(crowd.log)!r}, 'a'), "
    client = crowd.stand_in(name="bot.py", setup=f"a = {start}{SOCKETS})\nb = {start}stdout=subprocess.PIPE)")
    assert reasons(reap()["spared"]) == {
        each.pid: "another program may still be using it" for each in client.children()
    }


def test_a_wrapper_that_handed_its_input_down_is_spared_while_that_has_a_client(crowd, reap):
    path, wait = crowd.script("mcp_guard.py", "child('sleep', '600', stdin=0); os.close(0); os.close(1)")
    client = crowd.stand_in(name="bot.py", setup=f"one = server(sys.executable, '-S', {str(path)!r})")
    wait()
    report = reap()
    assert (report["targets"], set(reasons(report["spared"]))) == ([], {each.pid for each in tree(client)[1:]})


def test_a_dead_servers_helper_is_spared_whatever_it_inherited(crowd, reap, tmp_path):
    """Each has the server's log and a name like a server's, and began just as the server did."""
    record = tmp_path / "helpers"
    job, _ = crowd.script("mcp_server_job.py")
    path, _ = crowd.script(
        "mcp_server.py",
        f"""if not sys.argv[1:]:
    helpers = [
        child(sys.executable, {str(job)!r}, stdin=0).pid,
        child(sys.executable, {str(job)!r}, stdout=subprocess.DEVNULL).pid,
        subprocess.Popen([sys.executable, {str(job)!r}]).pid,
        child(sys.executable, __file__, "--daemon", stdin=0).pid,
    ]
    if fork := os.fork():
        open({str(record)!r}, "w").write(" ".join(map(str, [*helpers, fork])))
        os._exit(1)
    os.setsid()""",
    )
    crowd.configure(sys.executable, str(path))
    server = crowd.stand_in(name="bot.py", setup=f"server(sys.executable, {str(path)!r}).wait()")
    helpers = [crowd.adopt(int(pid)) for pid in record.read_text().split()]
    server.kill()
    until(lambda: not alive(server))
    control = crowd.orphaned_server()
    report = reap()
    assert list(reasons(report["targets"])) == [control.pid]
    assert set(reasons(report["spared"])) == {helper.pid for helper in helpers} and all(map(alive, helpers))


def test_a_detached_job_outlives_the_server_and_session_that_are_ended_above_it(crowd, reap):
    browser = crowd.program("chromium", sys.executable)
    setup = f"child('sleep', '600'); child({browser!r}, '-c', 'import time; time.sleep(600)', '--headless')"
    path, wait = crowd.script("shell.py", setup)
    session = crowd.stand_in(setup=f"one = server(sys.executable, {str(path)!r})")
    wait()
    everyone = [crowd.adopt(process.pid) for process in tree(session)]
    reap()
    assert (len(everyone), [process.name() for process in everyone if alive(process)]) == (4, ["sleep"])


@pytest.mark.parametrize(
    ("argv", "configured", "expected"),
    [
        (["npm exec @scope/files /srv"], ["npx", "-y", "@scope/files", "/srv"], True),
        (["/bin/uv", "tool", "uvx", "clock", "--key", "k"], ["uvx", "clock", "--key", "${KEY}"], True),
        (["/my env/python", "/my env/files"], ["files"], True),
        (["/my env/python", "/my env/files", "--daemon"], ["files"], False),
        (["node", "index.js", "worker"], ["node", "index.js"], False),
        (["code", "/srv"], ["files", "/srv"], False),
        (["python3", "job.py"], ["python3", "${SERVER}"], False),
    ],
)
def test_a_configured_server_is_recognised_as_it_runs(argv, configured, expected):
    assert programs.is_run_of(argv, configured) == expected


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
    restart = f"signal.signal(15, lambda *_: open({str(record)!r}, 'w').write(str(child('sleep', '600', stdin=0).pid)))"
    path, wait = crowd.script("wrapper.py", restart)
    wrapper = crowd.orphaned_server(sys.executable, str(path))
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
