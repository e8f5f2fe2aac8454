"""Whether a planned turn goes on to its reads."""

import secrets
from dataclasses import replace

from ...policy.authority.verdicts import Verdict
from ...policy.settings.flags import PREFIX
from ..authority.state import Authority
from .result import Outcome
from .shadow import simulate

HELD_OUT = "held out as a control: planned, and not briefed"
# Not `random`: an agent that seeds it would get the same lot in every process.
_LOTS = secrets.SystemRandom()


def under(authority: Authority, planned: Outcome) -> Outcome:
    """While the layer is paused, or its authority cannot be read, each read stays at `shadow` and says why."""
    if not authority.halt:
        return planned
    halted = Verdict(decision="shadow", reason=authority.halt)
    reads = [task.id for task in planned.plan.tasks if task.effect == "read"]
    verdicts = planned.verdicts | {read: halted for read in reads if planned.verdicts[read].decision != "refuse"}
    return replace(planned, verdicts=verdicts, steps=simulate(planned.plan, verdicts))


def reason_not_to_read(planned: Outcome, platform: str) -> str | None:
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


def draw_arm(planned: Outcome) -> str | None:
    """For a turn that may read. The lot is drawn before anything is read, so that the two arms are alike."""
    share = planned.situation.settings.holdout
    if not (share and planned.having("brief")):
        return None
    return "holdout" if _LOTS.random() < share else "briefed"
