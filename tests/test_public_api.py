import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import hermes_planner
from hermes_planner.evals.rig.model import reads_unless_given
from hermes_planner.execution.plugins import hookspecs
from hermes_planner.execution.receipts.store import ReceiptStore
from support.files import write

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(name, *arguments, cwd):
    return subprocess.check_output([sys.executable, EXAMPLES / name, *arguments], cwd=cwd, text=True)


def test_the_public_names_are_frozen():
    names = """Access Evidence Fact Finding Host Layer Passage Plan PlannerError Prices Reader Record Ref Request Skip
        Task Turn hookimpl read_allowed register"""
    assert hermes_planner.__all__ == names.split()
    assert all(getattr(hermes_planner, name) for name in hermes_planner.__all__)


def test_the_public_methods_and_hooks_are_frozen():
    def arguments(owner, is_wanted):
        functions = inspect.getmembers(owner, inspect.isfunction)
        return {name: " ".join(inspect.signature(f).parameters) for name, f in functions if is_wanted(name, f)}

    assert arguments(hermes_planner.Layer, lambda name, _: name == "__init__" or name[0] != "_") == {
        "__init__": "self home flags plugins rungs",
        "begin": "self request cwd session history turn_id platform host",
        "plan": "self request cwd session history read host",
        "flush": "self already_waited_s",
        "close": "self",
    }
    assert arguments(hermes_planner.Turn, lambda name, _: name[0] != "_") == {
        "saw_model_call": "self input_tokens cached_tokens written_tokens seconds",
        "priced_by": "self prices",
        "saw_tool_call": "self tool arguments status",
        "withdraw": "self reason",
        "end": "self outcome",
    }
    assert arguments(hookspecs, lambda _, function: hasattr(function, "hermes_planner_spec")) == {
        "evidence_sources": "",
        "strategies": "",
        "read_capabilities": "",
        "receipt_sinks": "folder",
    }


@pytest.mark.parametrize(("question", "calls"), [("What is in budget.md?", 1), ("How much may I spend?", 2)])
def test_the_agent_loop_example(model, workspace, home, question, calls):
    write(workspace, {"budget.md": "4,200 EUR"})
    folder = write(home / "plugin-data/planner", {"config.toml": "deadline_ms = 30000"})
    model.script = reads_unless_given("budget.md", "4,200")
    assert run_example("agent_loop.py", model.url, "scripted", question, cwd=workspace) == "It is 4,200.\n"
    (receipt,) = ReceiptStore(folder).newest_first()
    assert (len(model.received), receipt.model_calls, receipt.outcome) == (calls, calls, "completed")


def test_the_read_capability_example(workspace):
    write(workspace, {"budget.md": "a\nb\nc\n"})
    printed = run_example("count_lines.py", "How many lines are in budget.md?", cwd=workspace)
    assert 'count_lines {"path": "budget.md"} (whole)\n```\n3 lines\n```' in printed
