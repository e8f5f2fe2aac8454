"""Guesses: reads that a request does not ask for. None reaches the model until the operator promotes its rule."""

from collections.abc import Sequence

from .graph import Plan, Task, merge

# Each is a capability and the id of a rule. Rungs and track records are stored under these names.
GUESSES = (
    "read_file:described-in-the-request",
    "read_file:words-of-its-name",
    "read_file:few-files-in-the-folder",
    "read_file:changed-since-it-was-read",
    "read_file:likely-hit",
    "search_files:lay-of-the-land",
    "search_files:mentioned-in-passing",
    "read_log:trouble-in-the-request",
    "hermes_log:trouble-in-the-request",
    "git_state:before-a-commit",
    "skill_view:ranked-by-description",
)


def is_guess(task: Task) -> bool:
    return f"{task.capability}:{task.rule_id}" in GUESSES


def with_the_rule_of(task: Task, other: Task) -> Task:
    return task.model_copy(update={"rule_id": other.rule_id, "reason": other.reason})


def merge_over_guesses(plans: Sequence[Plan]) -> Plan:
    """One graph from several. A read that one plan guesses and another is sure of, as a habit is, is no guess."""
    sure = [task for plan in plans for task in plan.tasks if not is_guess(task) and not task.refs]

    def settled(task: Task) -> Task:
        twins = (other for other in sure if (other.capability, other.arguments) == (task.capability, task.arguments))
        return with_the_rule_of(task, next(twins, task)) if is_guess(task) else task

    merged = merge(plans)
    return merged.model_copy(update={"tasks": tuple(map(settled, merged.tasks))})
