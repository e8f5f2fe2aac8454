"""What `setup` learns before it offers anything: whether reads can be confined, and what the history says."""

from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path

from ...evals.replay.history import History
from ...evals.replay.planning import PastPlanner, scored
from ...evals.replay.promotions import MAX_SESSIONS, MAX_TURNS, PayingPromotion, paying_promotions
from ...evals.routines.proposals import RoutineProposal
from ...evals.routines.study import JobStudy, proposals_of, study_jobs
from ...evals.spend.overview import Overview, overview
from ...execution.installed.host import operator_host
from ...execution.sandbox.confine import confinement_obstacle
from ...execution.turn.planned import PlannedTurn
from ...planner.errors import PlannerError
from ...policy.settings.config import NEVER_OFFERED, Settings


@dataclass
class Findings:
    confinement_problem: str | None
    overview: Overview = field(default_factory=Overview)
    routines: list[tuple[RoutineProposal, JobStudy]] = field(default_factory=list)
    promotions: list[PayingPromotion] = field(default_factory=list)
    model_calls: Counter[str] = field(default_factory=Counter)
    """By platform, in the latest conversations."""
    avoidable_calls: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    @property
    def platforms(self) -> list[str]:
        """Where people talk to the agent, the costliest first."""
        return [row.source for row in self.overview.spend if row.source not in NEVER_OFFERED]


def gather_findings(home: Path, settings: Settings) -> Findings:
    """A history that cannot be read costs the evidence, and not the setting up."""
    findings, path = Findings(confinement_obstacle(settings.allow_unconfined_reads)), home / "state.db"
    if not path.exists():
        return findings
    try:
        studies, host = study_jobs(home), operator_host()
        findings.overview = overview(home, studies=studies)
        findings.routines = [
            (p, study) for p, study in proposals_of(studies).values() if isinstance(p, RoutineProposal)
        ]
        for turn, outcome in PastPlanner(home, host).plans(deque(History(path).latest_chat(MAX_SESSIONS), MAX_TURNS)):
            if isinstance(outcome, PlannedTurn):
                findings.model_calls[turn.platform] += turn.model_calls
                findings.avoidable_calls[turn.platform] += scored(turn, outcome).avoidable_calls
        findings.promotions = paying_promotions(home, host)
    except PlannerError as error:
        findings.problems.append(str(error))
    return findings
