"""Which readers may run in a turn, and whether a planned turn goes on to its reads."""

from collections.abc import Mapping
from functools import cache

from ...planner.graph import Plan
from ...policy.authority.ladder import Rung
from ...policy.authority.verdicts import PolicyContext, Verdict
from ...policy.settings.flags import PREFIX
from ..evidence.situation import Situation
from ..read.reader import Reader
from ..sandbox.confine import confinement_obstacle
from .planned import PlannedTurn


def policy_context(situation: Situation, readers: Mapping[str, Reader], rungs: Mapping[str, Rung]) -> PolicyContext:
    return PolicyContext(
        scope=situation.scope,
        rungs=rungs,
        readers={name: _obstacle(reader, situation) for name, reader in readers.items()},
        searchers=[name for name, reader in readers.items() if reader.searches],
        resolve=cache(situation.resolve),
        host_refusal=cache(situation.host.refusal),
    )


def _obstacle(reader: Reader, situation: Situation) -> str | None:
    if not situation.host.name_of(reader.tool):
        return f"the session has no {reader.tool} tool"
    if not reader.is_open_under(situation.flags):
        return f"{PREFIX}{reader.flag} is off"
    if obstacle := reader.obstacle(situation):
        return obstacle
    problem = confinement_obstacle(situation.settings.allow_unconfined_reads)
    return f"reads cannot be confined: {problem}" if problem else None


def halted(verdicts: dict[str, Verdict], plan: Plan, halt: str | None) -> dict[str, Verdict]:
    """While the layer is paused, or its authority cannot be read, each read stays at `shadow` and says why."""
    if not halt:
        return verdicts
    reads = [task.id for task in plan.tasks if task.effect == "read" and verdicts[task.id].decision != "refuse"]
    return verdicts | dict.fromkeys(reads, Verdict(decision="shadow", reason=halt))


def reason_not_to_read(planned: PlannedTurn, platform: str) -> str | None:
    situation = planned.situation
    if "READ" not in situation.flags:
        return f"{PREFIX}READ is off"
    if situation.host.withheld:
        return situation.host.withheld
    if platform not in situation.settings.platforms:
        return f"{platform} is not among the configured platforms"
    if any(verdict.runs for verdict in planned.verdicts.values()):
        return None
    stopped = [task for task in planned.plan.tasks if task.effect == "read"]
    return planned.verdicts[stopped[0].id].reason if stopped else "the plan has nothing to read"
