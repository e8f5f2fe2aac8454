import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_planner.execution.storage.locking import claimed, exclusively, is_held, locked
from hermes_planner.planner.errors import Refusal

# As the first release took its locks. Its proxy may still be running.
HOLDER = (
    "import fcntl, sys; lock = open(sys.argv[1], 'w'); fcntl.flock(lock, fcntl.LOCK_EX); print(flush=True); input()"
)


def test_another_process_holds_a_lock_until_it_is_killed(tmp_path):
    path = tmp_path / "lock"
    assert not is_held(path) and not path.exists()
    with subprocess.Popen([sys.executable, "-c", HOLDER, path], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with claimed(path) as is_ours:
            assert is_held(path) and not is_ours
        with pytest.raises(Refusal, match="busy"), exclusively(path, "busy"):
            pass
        holder.kill()
    with claimed(path) as is_ours:
        assert is_ours and is_held(path)
    assert not is_held(path)


def test_threads_take_turns_and_the_files_are_private(tmp_path):
    path, counter = tmp_path / "new" / "lock", tmp_path / "counter"
    counter.write_text("0")

    def count(_):
        with locked(path):
            counter.write_text(str(int(counter.read_text()) + 1))
            return path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(count, range(40))) == {(0o600, 0o700)}
    assert counter.read_text() == "40"
