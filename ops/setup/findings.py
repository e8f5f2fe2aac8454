"""What `setup` learns before it offers anything: whether reads can be confined, and what the history says."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ...evals.replay.promotions import ChatStudy, PayingPromotion
from ...evals.routines.study import JobStudy, RoutineProposal, proposals_of, study_jobs
from ...evals.spend.overview import Overview, overview
from ...execution.installed.host import operator_host
from ...execution.sandbox.confine import confinement_obstacle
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
        chat = ChatStudy(home, host)
        findings.model_calls, findings.avoidable_calls = chat.model_calls, chat.avoidable_calls
        findings.promotions = chat.paying()
    except PlannerError as error:
        findings.problems.append(str(error))
    return findings
