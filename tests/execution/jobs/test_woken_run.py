import pytest

from hermes_planner.execution.jobs.records import JobChange, LastOpening, OpeningCall, SavedResult
from hermes_planner.execution.jobs.woken_run import WokenRun

CHECK = ("terminal", {"command": " ./check.sh", "timeout": 30})


@pytest.fixture
def run():
    saved = SavedResult(call=OpeningCall(tool="terminal", arguments={"command": "./check.sh"}), result="saved")
    return WokenRun(LastOpening(results=(saved,), is_control=True), JobChange(id="q", kind="quiet", skills=("care",)))


def test_a_result_is_served_once_and_is_then_no_write(run):
    assert run.saved_for(*CHECK).result == "saved"
    run.saw(*CHECK)
    run.saw("skill_view", {"name": "care"})
    assert run.saved_for(*CHECK) is None
    assert run.objection("[SILENT]") is None and run.confirms


def test_after_a_write_the_check_is_made_afresh_and_a_control_has_failed(run):
    run.saw("terminal", {"command": "systemctl restart widget"})
    assert run.saved_for(*CHECK) is None and run.objection("[SILENT]")


def test_a_control_that_reads_on_confirms_nothing(run):
    run.saw("read_file", {"path": "app.log"})
    assert run.objection("[SILENT]") is None and not run.confirms
