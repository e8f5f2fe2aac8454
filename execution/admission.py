"""Whether a planned turn goes on to its reads."""

import secrets
from dataclasses import replace

from ..policy.flags import PREFIX
from ..policy.guesses import account_of
from ..policy.ladder import READ_RUNGS
from ..policy.verdicts import Verdict
from .authority import Authority
from .outcome import Outcome
from .shadow import simulate

HELD_OUT = "held out as a control: planned, and not briefed"
# Not `random`: an agent that seeds it would get the same lot in every process.
_LOTS = secrets.SystemRandom()


def under(authority: Authority, planned: Outcome) -> Outcome:
    """While the layer is paused, or its authority cannot be read, each read stays at `shadow` and says why."""
    if not authority.halt:
        return _with_guesses_on_their_rungs(authority, planned)
    halted = Verdict(decision="shadow", reason=authority.halt)
    reads = [task.id for task in planned.plan.tasks if task.effect == "read"]
    verdicts = planned.verdicts | {read: halted for read in reads if planned.verdicts[read].decision != "refuse"}
    return replace(planned, verdicts=verdicts, steps=simulate(planned.plan, verdicts))


def _with_guesses_on_their_rungs(authority: Authority, planned: Outcome) -> Outcome:
    """A guess that stands below its capability takes down with it the tasks that need it."""
    lowered: dict[str, Verdict] = {}
    for task in (task for wave in planned.plan.waves() for task in wave if planned.verdicts[task.id].runs):
        own, name = planned.verdicts[task.id], account_of(task)
        ceilings = [lowered[need] for need in task.needs if need in lowered]
        if name != task.capability:
            rung = authority.rung_of(name)
            ceilings.append(Verdict(decision=rung, reason=f"{name} stands at rung {rung}"))
        if (least := min([own, *ceilings], key=lambda verdict: READ_RUNGS.index(verdict.decision))) is not own:
            lowered[task.id] = least
    verdicts = planned.verdicts | lowered
    return replace(planned, verdicts=verdicts, steps=simulate(planned.plan, verdicts)) if lowered else planned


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
