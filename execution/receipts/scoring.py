"""Compares a plan with what the agent really did. Live receipts and replays both use this."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import count

from ...planner.capabilities.tool_names import BOOKKEEPING
from ...planner.graph import Task
from ...policy.authority.scope import is_within
from ...policy.authority.thresholds import NEVER_SCORED
from .calls import Call
from .receipt import Scores, Tally

Locate = Callable[[str], str]
_SAME_JOB = {"patch": "write_file", "skills_list": "skill_view"}


def score(
    tasks: Sequence[Task], calls: Sequence[Call], locate: Locate, briefable: Collection[str], briefed: Collection[str]
) -> Scores:
    """`locate` makes two spellings of a path equal. `briefable` and `briefed` hold task ids."""
    tasks = [task for task in tasks if task.effect != "think"]
    actual = [like for call in calls if call.tool not in BOOKKEEPING for like in _counted_as(call, tasks)]
    pairs = [(t, index) for t in tasks for index, call in enumerate(actual) if _foresees(t, call, locate)]
    pairs += _pair_references(tasks, actual, {index for _, index in pairs})
    confirmed, foreseen = {task.id for task, _ in pairs}, {index for _, index in pairs}

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    judged = [task for task in tasks if task.id not in briefed and task.capability not in NEVER_SCORED]
    for task in judged:
        counts[task.capability].update(planned=1, confirmed=int(task.id in confirmed))
    for index, call in enumerate(actual):
        counts[call.tool].update(actual=1, foreseen=int(index in foreseen))
    total = sum(counts.values(), Counter())
    missed = [call for index, call in enumerate(actual) if index not in foreseen]
    answered = {index for task, index in pairs if task.id in briefable and task.id not in briefed}
    blocked = {call.round for index, call in enumerate(actual) if index not in answered}
    blocked |= {call.round for call in calls if call.tool in BOOKKEEPING}
    rounds = {call.round for call in actual} - blocked
    return Scores(
        precision=round(total["confirmed"] / total["planned"], 3) if total["planned"] else None,
        recall=round(total["foreseen"] / total["actual"], 3) if total["actual"] else None,
        capabilities={name: Tally(**tally) for name, tally in sorted(counts.items())},
        avoidable_calls=next(number for number in count(1) if number not in rounds) - 1,
        briefed=len(briefed),
        read_again=len(confirmed.intersection(briefed)),
        unforeseen_writes=tuple(dict.fromkeys(call.tool for call in missed if call.may_write)),
        missed=tuple(missed),
        unused=tuple(task.id for task in judged if task.id not in confirmed),
    )


def _counted_as(call: Call, tasks: Sequence[Task]) -> list[Call]:
    planned_a_look = any(task.capability == "terminal" and task.effect == "read" for task in tasks)
    return [call] if planned_a_look else call.as_file_tools()


def _foresees(task: Task, call: Call, locate: Locate) -> bool:
    if task.refs or _SAME_JOB.get(task.capability, task.capability) != _SAME_JOB.get(call.tool, call.tool):
        return False
    if task.capability == "terminal" and task.effect == "read":
        return call.only_looks
    if task.capability == "search_files":
        return _covers_search(task, call, locate)
    planned, actual = task.arguments.get("path"), call.arguments.get("path")
    if task.capability in ("read_file", "write_file", "patch") and isinstance(planned, str):
        return isinstance(actual, str) and locate(planned) == locate(actual)
    return True


def _covers_search(task: Task, call: Call, locate: Locate) -> bool:
    planned, actual = task.arguments, call.arguments
    # Hermes's tool searches contents unless told otherwise.
    if planned.get("target", "files") != actual.get("target", "content"):
        return False
    top, wanted = locate(str(planned.get("path", "."))), locate(str(actual.get("path", ".")))
    if not (wanted == top or (is_within(wanted, top) and planned.get("depth") is None)):
        return False
    pattern, asked = _essence(planned.get("pattern", "*")), _essence(actual.get("pattern", "*"))
    return pattern == asked or not pattern or (bool(asked) and (pattern in asked or asked in pattern))


def _essence(pattern: object) -> str:
    return str(pattern).replace("\\b", "").replace("\\", "").replace("**/", "").strip("*").casefold()


def _pair_references(tasks: Sequence[Task], actual: Sequence[Call], taken: set[int]) -> list[tuple[Task, int]]:
    """In shadow a reference has no value yet, so it stands for any one call that followed a search."""
    searched = min((call.round for call in actual if call.tool == "search_files"), default=None)
    pairs = []
    for task in (task for task in tasks if task.refs and searched is not None):
        free = (
            i
            for i, c in enumerate(actual)
            if i not in taken and c.tool == task.capability and c.round > (searched or 0)
        )
        if (index := next(free, None)) is not None:
            taken.add(index)
            pairs.append((task, index))
    return pairs
