import pytest
from pydantic import ValidationError

from hermes_planner import Plan, Ref
from hermes_planner.execution.read.catalog import CAPABILITIES
from hermes_planner.planner.errors import PlanError
from hermes_planner.planner.graph import merge, pair_off, reduced
from hermes_planner.planner.validation import MAX_TASKS, validate
from support.plans import task


@pytest.mark.parametrize(
    ("tasks", "problem"),
    [
        ([task("a", path="x", needs=["b"]), task("b", path="y", needs=["a"])], "cycle"),
        ([task("a", path="x", needs=["gone"])], "needs gone"),
        ([task("a", path="x"), task("b", path=Ref(task="a"))], "without needing it"),
        ([task("a", path="x"), task("a", path="y")], "same id"),
        ([task("a", path=7)], "path: Input should be a valid string"),
        ([task("a")], "path: Field required"),
        ([task("a", path="x", mode="w")], "mode: unknown key"),
        ([task("a", path="x"), task("b", path="y", offset=Ref(task="a"), needs=["a"])], "offset"),
        ([task("a", path="x" * 5000)], "longer than"),
        ([task(f"t{n}", path="x") for n in range(MAX_TASKS + 1)], "the limit is 64"),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(tasks, problem):
    with pytest.raises(PlanError, match=problem):
        validate(Plan(tasks=tasks), CAPABILITIES)


def test_waves_hold_independent_tasks():
    plan = Plan(tasks=[task("d", needs=["b", "c"]), task("a"), task("b", needs=["a"]), task("c")])
    assert [[task.id for task in wave] for wave in plan.waves()] == [["a", "c"], ["b"], ["d"]]


def test_a_need_that_others_imply_goes_unless_its_result_is_used():
    first = [task("a"), task("b", needs=["a"])]
    tasks = reduced([*first, task("c", needs=["a", "b"]), task("d", path=Ref(task="a"), needs=["a", "b"])])
    assert [task.needs for task in tasks] == [(), ("a",), ("b",), ("a", "b")]


def test_pairing_leaves_no_task_without_a_call_that_it_could_have():
    assert pair_off([("a", 1), ("a", 2), ("b", 1)]) == [("a", 2), ("b", 1)]


def test_merging_renumbers_references_and_plans_a_shared_task_once():
    first = Plan(tasks=[task("x", path="a.md"), task("y", "search_files")])
    second = Plan(tasks=[task("read", path=Ref(task="x", hit=1), needs=["x"]), task("x", "search_files")])
    assert merge([first, second]).tasks == (
        task("t1", path="a.md"),
        task("t2", "search_files"),
        task("t3", path=Ref(task="t2", hit=1), needs=["t2"]),
    )


def test_records_are_frozen():
    with pytest.raises(ValidationError, match="frozen"):
        task("a").effect = "write"
