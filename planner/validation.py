"""Checks a plan. No graph is judged or run before it has passed here."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, cast, get_type_hints

from pydantic import ValidationError, create_model

from .capabilities.record import Capability
from .errors import PlanError
from .graph import Plan, Task
from .records import Record, explain

MAX_TASKS = 64
MAX_ARGUMENT_CHARS = 4096


def validate(plan: Plan, capabilities: Mapping[str, Capability]) -> Plan:
    """The plan with each task's true effect, whatever its strategy claimed. Raises `PlanError`."""
    if not isinstance(plan, Plan):
        raise PlanError(f"a strategy returned {type(plan).__name__}, not a Plan")
    if len(plan.tasks) > MAX_TASKS:
        raise PlanError(f"the plan has {len(plan.tasks)} tasks, and the limit is {MAX_TASKS}")
    ids = {task.id for task in plan.tasks}
    if len(ids) < len(plan.tasks):
        raise PlanError("two tasks have the same id")
    for task in plan.tasks:
        _check_references(task, ids)
        _check_arguments(task, capabilities.get(task.capability))
    plan.waves()  # Refuses a cycle.
    return plan.model_copy(update={"tasks": tuple(_with_true_effect(task, capabilities) for task in plan.tasks)})


def _check_references(task: Task, ids: set[str]) -> None:
    for need in task.needs:
        if need not in ids:
            raise PlanError(f"{task.id} needs {need}, which is not in the plan")
    for name, ref in task.refs.items():
        if ref.task not in task.needs:
            raise PlanError(f"{task.id} takes {name} from {ref.task} without needing it")


def _check_arguments(task: Task, capability: Capability | None) -> None:
    for name, value in task.arguments.items():
        if len(str(value)) > MAX_ARGUMENT_CHARS:
            raise PlanError(f"{task.id}: {name} is longer than {MAX_ARGUMENT_CHARS} characters")
    if capability:
        # A reference becomes a path, so it fits wherever text does.
        stand_ins = dict.fromkeys(task.refs, "path")
        try:
            model_of(capability.arguments).model_validate(task.arguments | stand_ins, strict=True)
        except ValidationError as error:
            raise PlanError(f"{task.id} ({task.capability}) has bad arguments: {explain(error)}") from error


def _with_true_effect(task: Task, capabilities: Mapping[str, Capability]) -> Task:
    capability = capabilities.get(task.capability)
    effect = (capability.effect or task.effect) if capability else "write"
    return task if effect == task.effect else task.model_copy(update={"effect": effect})


@cache
def model_of(arguments: type) -> type[Record]:
    """The model that checks a capability's arguments. A dataclass keeps pydantic out of the workers."""
    if not is_dataclass(arguments):
        return cast(type[Record], arguments)
    types = get_type_hints(arguments)
    declared: dict[str, Any] = {field.name: (types[field.name], field) for field in fields(arguments)}
    return create_model(arguments.__name__, __base__=Record, **declared)
