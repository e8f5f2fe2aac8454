import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from hermes_planner import Access, Skip
from hermes_planner.execution.sandbox import process
from hermes_planner.execution.sandbox.process import MAX_WORKERS, Job, NotReady, WorkerError, Workers
from hermes_planner.execution.sandbox.protocol import Supplies
from hermes_planner.policy.authority.scope import Scope
from support.files import write
from support.waiting import until


def access_to(root, seconds=60):
    return Access(Scope(), str(root), "", [str(root)], time.monotonic() + seconds)


def ask(workers, root, *names, seconds=60):
    jobs = [Job(f"support.odd_readers:{name}", {}) for name in names]
    return [int(finding.text) for finding in workers.run(jobs, access_to(root, seconds))]


def opens(workers, root, path):
    (result,) = workers.run(
        [Job("hermes_planner.execution.read.read_file:probe", {"path": str(path)})], access_to(root)
    )
    return not isinstance(result, Skip)


def is_gone(child):
    with suppress(psutil.NoSuchProcess):
        return child.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def workers():
    with closing(Workers()) as workers:
        yield workers


@pytest.fixture
def server(workers, workspace):
    """It has loaded the readers, and has no worker."""
    server = psutil.Process(*ask(workers, workspace, "server_pid"))
    for worker in server.children():
        worker.kill()
    until(lambda: not server.children())
    return server


def test_the_last_worker_stays_and_outlives_the_thread_that_started_it(workers, workspace):
    first = []
    thread = threading.Thread(target=lambda: first.extend(ask(workers, workspace, "pid")))
    thread.start()
    thread.join()
    assert ask(workers, workspace, "pid") == first


def test_other_sources_get_a_new_worker_from_the_same_server_and_the_old_one_ends(workers, workspace):
    server, first = ask(workers, workspace, "server_pid", "pid")
    again, second = ask(workers, "/proc", "server_pid", "pid")
    assert again == server and len({server, first, second}) == 3
    until(lambda: [worker.pid for worker in psutil.Process(server).children()] == [second])


def test_a_kept_worker_that_is_frozen_is_killed(workers, workspace):
    frozen = psutil.Process(*ask(workers, workspace, "pid"))
    frozen.suspend()
    with pytest.raises(WorkerError, match="in time"):
        ask(workers, workspace, "pid", seconds=0.3)
    assert ask(workers, workspace, "pid") != [frozen.pid]
    until(lambda: is_gone(frozen))


def test_a_worker_can_read_its_own_sources_and_not_those_of_an_earlier_one(workers, tmp_path):
    one, other = (write(tmp_path / name, {"a.md": "text"}) for name in ("one", "other"))
    tried = [opens(workers, root, folder / "a.md") for root in (one, other) for folder in (one, other)]
    assert tried == [True, False, False, True]
    shutil.rmtree(other)
    assert opens(workers, other, write(other, {"a.md": "in a folder that was replaced"}) / "a.md")


def test_a_server_that_is_still_loading_at_the_deadline_is_kept_for_the_next_turn(workers, workspace):
    before = set(psutil.Process().children())
    workers.warm([])
    (loading,) = set(psutil.Process().children()) - before
    loading.suspend()
    with pytest.raises(NotReady, match="still loading"):
        ask(workers, workspace, "pid", seconds=0.3)
    loading.resume()
    assert ask(workers, workspace, "server_pid") == [loading.pid]


def test_a_turn_that_comes_after_its_deadline_leaves_the_server_to_the_others(workers, workspace, server):
    with pytest.raises(NotReady, match="no time"):
        ask(workers, workspace, "server_pid", seconds=-1)
    assert ask(workers, workspace, "server_pid") == [server.pid]


def test_independent_tasks_run_side_by_side(workers, workspace):
    assert sorted(ask(workers, workspace, "meet", "meet", "meet")) == [0, 1, 2]


@pytest.mark.parametrize(
    ("reader", "seconds", "problem"), [("crash", 60, "died"), ("spin", 60, "died"), ("spin_connected", 0.5, "in time")]
)
def test_a_worker_that_crashes_or_hangs_is_gone_and_costs_only_its_turn(
    workers, workspace, server, reader, seconds, problem
):
    with pytest.raises(WorkerError, match=problem):
        ask(workers, workspace, reader, seconds=seconds)
    until(lambda: not server.children(), 20)
    assert ask(workers, workspace, "server_pid") == [server.pid]


def test_a_frozen_server_is_replaced(workers, workspace, server):
    server.suspend()
    with pytest.raises(WorkerError, match="in time"):
        ask(workers, workspace, "server_pid", seconds=0.5)
    assert ask(workers, workspace, "server_pid") != [server.pid]
    until(lambda: is_gone(server))


def test_a_server_that_froze_before_its_first_turn_costs_only_that_turn(workers, workspace, monkeypatch):
    before = set(psutil.Process().children())
    monkeypatch.setattr(process, "MAX_LOADING_S", 1)
    workers.warm(["support.odd_readers:server_pid"])
    (frozen,) = set(psutil.Process().children()) - before
    frozen.suspend()
    time.sleep(1)
    with pytest.raises(WorkerError, match="in time"):
        ask(workers, workspace, "server_pid", seconds=0.5)
    assert ask(workers, workspace, "server_pid") != [frozen.pid]


def test_a_server_that_is_loading_another_reader_is_not_taken_for_frozen(workers, workspace, server):
    server.suspend()
    workers.warm(["support.odd_readers:pid"])
    with pytest.raises(NotReady, match="still loading"):
        ask(workers, workspace, "server_pid", seconds=0.5)
    server.resume()
    assert ask(workers, workspace, "server_pid") == [server.pid]


def test_a_worker_holds_no_descriptor_of_the_server_or_of_an_earlier_batch(workers, workspace):
    ours, handed = socket.socketpair()
    with ours, handed:
        workers.run([Job("support.odd_readers:pid", {}, Supplies(connection=handed))], access_to(workspace))
    (pid,) = ask(workers, workspace, "pid")
    held = sorted(str(link.readlink()).partition(":")[0] for link in Path(f"/proc/{pid}/fd").iterdir())
    assert held == ["/dev/null"] * 3 + ["pipe", "socket"]  # Its own lifeline and connection.


def test_the_number_of_workers_is_bounded(workers, workspace, server):
    with ThreadPoolExecutor(MAX_WORKERS) as threads:
        for _ in range(MAX_WORKERS):
            threads.submit(ask, workers, workspace, "meet")
        until(lambda: len(server.children()) == MAX_WORKERS)
        with pytest.raises(NotReady, match="busy"):
            ask(workers, workspace, "pid", seconds=0.1)
        for worker in server.children():
            worker.kill()


def test_an_idle_server_exits(workspace):
    with closing(Workers(idle_s=1)) as workers:
        (pid,) = ask(workers, workspace, "server_pid")
        until(lambda: not psutil.pid_exists(pid))  # Not even as a zombie.
        assert ask(workers, workspace, "server_pid") != [pid]


def test_even_a_spinning_worker_and_a_frozen_server_die_with_their_parent(workspace):
    script = f"""
import sys
sys.path += {[str(Path(__file__).parent), str(Path(__file__).parents[2])]!r}
from test_workers import *
workers = Workers()
print(*ask(workers, {str(workspace)!r}, "server_pid"), flush=True)
ask(workers, {str(workspace)!r}, "spin_connected")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        try:
            server = psutil.Process(int(parent.stdout.readline()))
            (worker,) = until(lambda: [child for child in server.children() if child.cpu_times().user > 0.1])
            server.suspend()
        finally:
            parent.kill()
    try:
        until(lambda: is_gone(worker) and is_gone(server), 20)
    finally:
        for left in (worker, server):
            with suppress(psutil.NoSuchProcess):
                left.kill()
