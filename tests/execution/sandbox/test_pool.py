import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from hermes_planner.execution.sandbox.pool import MAX_WORKERS, WorkerPool
from hermes_planner.execution.sandbox.process import NotReady, WorkerError
from support.waiting import until

READERS = {name: f"support.odd_readers:{name}" for name in ("pid", "crash", "spin", "meet")}


def ask(pool, root, *names, seconds=60):
    tasks = [(name, {}, {}, False) for name in names]
    wave = {"scope": {}, "cwd": str(root), "session": "", "max_chars": 1000, "tasks": tasks}
    results = pool.run(READERS, [str(root)], True, wave, time.monotonic() + seconds)
    return [int(result["finding"]["passages"][0][0]) for result in results]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def pool():
    pool = WorkerPool()
    yield pool
    pool.close()


def test_a_worker_stays_warm_and_outlives_the_thread_that_started_it(pool, workspace):
    first = []
    thread = threading.Thread(target=lambda: first.extend(ask(pool, workspace, "pid")))
    thread.start()
    thread.join()
    assert ask(pool, workspace, "pid") == first


def test_a_worker_that_is_still_loading_at_the_deadline_is_kept_for_the_next_turn(pool, workspace):
    before = set(psutil.Process().children())
    with pytest.raises(NotReady, match="still loading"):
        ask(pool, workspace, "pid", seconds=0)
    (loading,) = set(psutil.Process().children()) - before
    assert ask(pool, workspace, "pid") == [loading.pid]


def test_a_turn_that_comes_after_its_deadline_leaves_the_worker_to_the_others(pool, workspace):
    first = ask(pool, workspace, "pid")
    with pytest.raises(NotReady, match="no time"):
        ask(pool, workspace, "pid", seconds=-1)
    assert ask(pool, workspace, "pid") == first


def test_independent_tasks_run_side_by_side(pool, workspace):
    assert sorted(ask(pool, workspace, "meet", "meet", "meet")) == [0, 1, 2]


@pytest.mark.parametrize(("reader", "seconds", "problem"), [("crash", 60, "died"), ("spin", 0.3, "in time")])
def test_a_worker_that_crashes_or_hangs_is_replaced(pool, workspace, reader, seconds, problem):
    (first,) = ask(pool, workspace, "pid")
    with pytest.raises(WorkerError, match=problem):
        ask(pool, workspace, reader, seconds=seconds)
    assert ask(pool, workspace, "pid") != [first]
    until(lambda: is_gone(first))


def test_the_pool_is_bounded_and_drops_the_least_recent(pool, tmp_path):
    pids = []
    for number in range(MAX_WORKERS + 1):
        (tmp_path / str(number)).mkdir()
        pids += ask(pool, tmp_path / str(number), "pid")
    until(lambda: is_gone(pids[0]))
    assert len(set(pids)) == len(pids) and not any(map(is_gone, pids[1:]))


def test_a_root_that_was_replaced_gets_a_new_worker(pool, workspace):
    first = ask(pool, workspace, "pid")
    shutil.rmtree(workspace)
    workspace.mkdir()
    assert ask(pool, workspace, "pid") != first


def test_an_idle_worker_exits(workspace):
    pool = WorkerPool(idle_s=1)
    (pid,) = ask(pool, workspace, "pid")
    until(lambda: not psutil.pid_exists(int(pid)))  # Not even as a zombie.
    assert ask(pool, workspace, "pid") != [pid]
    pool.close()


def test_even_a_spinning_worker_dies_with_its_parent(workspace):
    script = f"""
import sys
sys.path += {[str(Path(__file__).parent), str(Path(__file__).parents[2])]!r}
from test_pool import *
pool = WorkerPool()
print(*ask(pool, {str(workspace)!r}, "pid"), flush=True)
ask(pool, {str(workspace)!r}, "spin")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        try:
            worker = psutil.Process(int(parent.stdout.readline()))
            started = worker.cpu_times().user
            until(lambda: worker.cpu_times().user > started + 0.1)
        finally:
            parent.kill()
    try:
        until(lambda: is_gone(worker.pid), 20)
    finally:
        if not is_gone(worker.pid):
            worker.kill()


def test_only_the_last_worker_stays_once_no_turn_is_reading(workspace):
    pool = WorkerPool()
    try:
        with pool.serving():
            first = pool.start(READERS, [str(workspace)], True, None)
            with pool.serving():
                second = pool.start(READERS, ["/proc"], True, None)
            assert first.is_usable()
        assert (first.is_usable(), second.is_usable()) == (False, True)
    finally:
        pool.close()
