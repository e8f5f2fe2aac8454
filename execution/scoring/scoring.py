"""Compares a plan with what the agent really did. Live receipts and replays both use this."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from math import inf

from ...planner.capabilities.record import Capability, Locate
from ...planner.capabilities.tool_names import BOOKKEEPING
from ...planner.graph import Task, pair_off
from ...planner.records import Record
from ..receipts.receipt import RecordedCall, Scores, Tally
from .calls import as_reads, may_write


def score(
    tasks: Sequence[Task],
    calls: Sequence[RecordedCall],
    capabilities: Mapping[str, Capability],
    locate: Locate,
    briefable: Collection[str],
    briefed: Collection[str],
) -> Scores:
    """Scores a turn's tasks against its calls. `briefable` and `briefed` hold task ids."""
    tasks = [task for task in tasks if task.effect != "think"]
    actual = [like for call in calls if call.tool not in BOOKKEEPING for like in _counted_as(call, tasks)]
    known = {task.id: capabilities.get(task.capability) or _unknown(task.capability) for task in tasks}
    pairs = [
        (task.id, index)
        for task in tasks
        for index, call in enumerate(actual)
        if _foresees(task, known[task.id], call, locate)
    ]
    pairs += _pair_references(tasks, actual, {index for _, index in pairs})
    confirmed, foreseen = {task for task, _ in pairs}, {index for _, index in pairs}

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    judged = [task for task in tasks if task.id not in briefed and known[task.id].agent_tools]
    for task in judged:
        counts[task.capability].update(planned=1, confirmed=int(task.id in confirmed))
    for index, call in enumerate(actual):
        counts[call.tool].update(actual=1, foreseen=int(index in foreseen))
    total = sum(counts.values(), Counter())
    missed = [call for index, call in enumerate(actual) if index not in foreseen]
    answered = {index for task, index in pairs if task in briefable and task not in briefed}
    blocked = {call.round for index, call in enumerate(actual) if index not in answered}
    blocked |= {call.round for call in calls if call.tool in BOOKKEEPING}
    rounds = {call.round for call in actual} - blocked
    taken = [task.capability for task in tasks if task.id in briefed and task.id not in confirmed]
    return Scores(
        precision=round(total["confirmed"] / total["planned"], 3) if total["planned"] else None,
        recall=round(total["foreseen"] / total["actual"], 3) if total["actual"] else None,
        capabilities={name: Tally(**tally) for name, tally in sorted(counts.items())},
        avoidable_calls=next(number for number in count(1) if number not in rounds) - 1,
        briefed=len(briefed),
        read_again=len(confirmed.intersection(briefed)),
        unforeseen_writes=tuple(dict.fromkeys(call.tool for call in missed if may_write(call))),
        missed=tuple(missed),
        unused=tuple(task.id for task in judged if task.id not in confirmed),
        first_reads=_first_reads(actual, {index for task, index in pairs if task in briefable}, taken),
    )


def _first_reads(actual: Sequence[RecordedCall], covered: set[int], taken: Sequence[str]) -> dict[str, bool]:
    """The first round's reads. A briefed read that the agent did not repeat stands for one."""
    kinds = dict.fromkeys(taken, True)
    for index, call in enumerate(actual):
        if call.round == 1 and not may_write(call):
            kinds[call.tool] = kinds.get(call.tool, True) and index in covered
    return dict(sorted(kinds.items()))


def _counted_as(call: RecordedCall, tasks: Sequence[Task]) -> list[RecordedCall]:
    planned = {task.capability for task in tasks if task.effect == "read"}
    is_foreseen_as_a_read = any(read.tool in planned for read in call.reads)
    return [call] if call.tool == "terminal" and "terminal" in planned and not is_foreseen_as_a_read else as_reads(call)


def _unknown(name: str) -> Capability:
    return Capability(name=name, effect="write", arguments=Record)


def _foresees(task: Task, capability: Capability, call: RecordedCall, locate: Locate) -> bool:
    if task.capability == "terminal" and task.effect == "read":
        return call.tool == "terminal" and call.only_looks
    if call.tool not in (task.capability, *capability.agent_tools):
        return False
    return not task.refs and capability.matches(task.arguments, call.arguments, locate)


def _pair_references(tasks: Sequence[Task], actual: Sequence[RecordedCall], taken: set[int]) -> list[tuple[str, int]]:
    """Pairs tasks that refer to a search's hit. In shadow the hit is unknown, so any call after a search will do."""
    searched = min((call.round for call in actual if call.tool == "search_files"), default=inf)
    free = [(index, call) for index, call in enumerate(actual) if index not in taken and call.round > searched]
    return pair_off([(t.id, index) for t in tasks if t.refs for index, call in free if call.tool == t.capability])
