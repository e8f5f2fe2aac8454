"""Scenarios that need a pid namespace of their own."""

import json
import shutil
import subprocess
import sys

import pytest

from support.varying import steady
from support.waiting import until

CONTAINER = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
pytestmark = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*CONTAINER, "true"], capture_output=True).returncode,
    reason="needs pid namespaces",
)


def test_a_session_in_another_container_is_spared(crowd, spared, snapshot):
    path, wait = crowd.script("hermes")
    container = crowd.start(*CONTAINER, sys.executable, path, terminal=True)
    wait()
    assert steady(spared(container)[container.children()[0].pid]) == snapshot


def test_a_containers_main_process_is_spared_from_inside(crowd, tmp_path):
    output = tmp_path / "report.json"
    # The reaper is detached, as under `docker exec`, so that it is not the session's child.
    code = f"""import json, os, pathlib, time
from hermes_planner.ops.reaper.run import apply, Limits
while not os.path.exists({str(tmp_path / "go")!r}): time.sleep(0.05)
report = apply(pathlib.Path(os.environ['HERMES_HOME']), Limits(15), '', lambda: time.time() + 999)
pathlib.Path({str(output)!r}).write_text(json.dumps(report.as_json()))"""
    path, wait = crowd.script("hermes")
    entry = '"$0" -c "$2" & "$0" "$1"; :'
    crowd.start(*CONTAINER, "setsid", "--ctty", "sh", "-c", entry, sys.executable, path, code, terminal=True)
    wait()
    (tmp_path / "go").touch()
    report = json.loads(until(lambda: output.exists() and output.read_text()))
    assert (report["targets"], [each["reason"] for each in report["spared"]]) == ([], ["the container's main process"])


def test_a_process_that_took_over_a_recycled_pid_gets_no_signal():
    code = """import signal, subprocess, time
from hermes_planner.ops.reaper.processes import Process
first = subprocess.Popen(['sleep', '600'])
judged = Process.read(first.pid)
time.sleep(0.05)
first.kill(), first.wait()
with open('/proc/sys/kernel/ns_last_pid', 'w') as counter: counter.write(str(first.pid - 1))
heir = subprocess.Popen(['sleep', '600'])
print(heir.pid == first.pid, judged.send(signal.SIGKILL), Process.read(heir.pid).send(signal.SIGTERM))
print(heir.wait())"""
    result = subprocess.run([*CONTAINER, sys.executable, "-c", code], capture_output=True, text=True)
    if "ns_last_pid" in result.stderr:
        pytest.skip("the namespace's pid counter cannot be set")
    assert result.stdout.split() == ["True", "False", "True", "-15"]
