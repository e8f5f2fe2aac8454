"""What one turn adds to each capability's track record, on which the ladder and the report rest."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ...planner.graph import Task
from ...planner.prefetch.recipes import complete_recipes
from ...policy.authority.traffic import in_traffic
from ...policy.authority.unasked import authority_key
from ..read.catalog import BUILT_IN_READERS, NEVER_SCORED
from ..read.reader import Reader
from ..receipts.receipt import RecordedCall
from .planned import PlannedTurn


def tallies_of(
    outcome: PlannedTurn, calls: Sequence[RecordedCall], given: Sequence[str], reads_ran: bool, traffic: str
) -> dict[str, dict[str, int]]:
    """`given` holds the ids of the tasks that were briefed whole."""
    scores = outcome.score(calls)
    # A habit that used to be all of the opening saves nothing once the agent begins with other reads.
    opens_with_a_read = any(call.round == 1 and call.tool in BUILT_IN_READERS for call in scores.missed)
    outdated = complete_recipes(outcome.evidence) if opens_with_a_read else set()
    record: dict[str, Counter[str]] = defaultdict(Counter)
    for name, tally in scores.capabilities.items():
        record[name].update(actual=tally.actual, foreseen=tally.foreseen)
    for task in outcome.plan.tasks:
        done = int(task.id not in scores.unused and task.capability not in NEVER_SCORED)
        if task.id in given:
            record[authority_key(task)].update(briefed=1, read_again=int(done or task.rule_id in outdated))
        elif _is_a_fair_test(task, outcome, reads_ran):
            record[authority_key(task)].update(planned=1, confirmed=done)

    def scored_as(name: str) -> str:
        is_a_read = isinstance(outcome.capabilities.get(name.partition(":")[0]), Reader)
        return in_traffic(name, traffic) if is_a_read else name

    return {scored_as(name): dict(+tally) for name, tally in sorted(record.items()) if tally.total()}


def _is_a_fair_test(task: Task, outcome: PlannedTurn, reads_ran: bool) -> bool:
    """Whether the agent's doing this task, or not, says how precise the capability's plans are."""
    decision, reader = outcome.verdicts[task.id].decision, outcome.capabilities.get(task.capability)
    if task.effect == "think" or decision == "refuse" or task.capability in NEVER_SCORED:
        return False
    if isinstance(reader, Reader) and not outcome.situation.host.name_of(reader.tool):
        return False
    # Once the reads that succeeded are briefed, those that were cut or found nothing are no sample of the whole.
    return not (reads_ran and decision == "brief")
