"""What `setup` learns before it offers anything: whether reads can be confined, and what the history says."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ...evals.replay.history import History
from ...evals.replay.promotions import PayingPromotion, paying_promotions
from ...evals.replay.run import replay
from ...evals.report.figures import OpeningKind
from ...evals.routines.proposals import RoutineProposal
from ...evals.routines.study import study_jobs
from ...execution.hermes.host import operator_host
from ...execution.history.export import open_history
from ...execution.history.rows import Damaged
from ...execution.sandbox.confine import confinement_obstacle
from ...planner.errors import PlannerError
from ...policy.settings.config import NEVER_OFFERED, Settings
from ..terminal.progress import progress_bar


@dataclass
class Findings:
    confinement_problem: str | None
    turns: int = 0
    model_calls: int = 0
    avoidable_calls: int = 0
    reads: list[OpeningKind] = field(default_factory=list)
    promotions: list[PayingPromotion] = field(default_factory=list)
    jobs: list[RoutineProposal] = field(default_factory=list)
    platforms: dict[str, int] = field(default_factory=dict)
    """The conversations on each."""
    problems: list[str] = field(default_factory=list)


def gather_findings(home: Path, settings: Settings) -> Findings:
    """A history that cannot be read costs the evidence, and not the setting up."""
    findings, path = Findings(confinement_obstacle(settings.allow_unconfined_reads)), home / "state.db"
    if not path.exists():
        return findings
    try:
        sources = Counter(s.row.source for s in open_history(path).sessions() if not isinstance(s, Damaged))
        findings.platforms = {name: n for name, n in sources.most_common() if name and name not in NEVER_OFFERED}
        history = History(path)
        with progress_bar() as show:
            result = replay(history, home, operator_host(), on_turn=lambda: show(history.progress, "Replaying"))
        findings.turns, findings.model_calls = result["turns"], result["model_calls"]
        findings.avoidable_calls = result["avoidable_calls"]
        findings.reads = [OpeningKind(**kind) for kind in result["openings"]]
        findings.promotions = paying_promotions(home, operator_host())
        findings.jobs = [p for study in study_jobs(home) for p in study.proposals() if isinstance(p, RoutineProposal)]
    except PlannerError as error:
        findings.problems.append(str(error))
    return findings
