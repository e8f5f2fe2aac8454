"""A job's routine and its chosen silences, as proposals."""

import os
from collections.abc import Iterator, Sequence

from ...evals.routines.proposals import Proposal, RoutineProposal
from ...evals.routines.study import JobStudy, proposals_of, study_jobs
from ...execution.routines.store import RoutineStore
from ...planner.errors import Refusal
from ...policy.settings.flags import Flags
from ..routines import acceptance
from ..routines.text import routine_lines, step_lines
from ..terminal.person import operator
from .kind import Change, Kind, Listing, one


class Routines(Kind):
    prefixes = ("routine-", "silence-")
    edits_a_file = False

    def listing(self, details: bool) -> Listing:
        studies = study_jobs(self.home, self.history)
        jobs = [proposal for proposal, _ in proposals_of(studies).values()]
        in_force = [routine for routine in RoutineStore(self.home).routines().values() if not routine.removed]
        covered = {item.job for item in jobs} | {routine.job for routine in in_force}
        others = [study.why_not() for study in studies if study.job.id not in covered]
        data = {"jobs": jobs, "accepted_jobs": in_force, "other_jobs": others}
        lines = routine_lines(jobs, in_force, others, details)
        if jobs and Flags(os.environ).lacking("WRITE"):
            lines += ["", "Routines are turned off. `setup --jobs` turns them on, and offers these."]
        return Listing(lines, data, bool(jobs))

    def accept(self, ids: Sequence[str]) -> Iterator[Change]:
        acceptance.require_flag(Flags(os.environ))
        offered = proposals_of(study_jobs(self.home, self.history))
        return self._accepted([one(id, offered) for id in sorted(ids)])

    def accept_safe(self) -> Iterator[Change | Refusal]:
        offered = proposals_of(study_jobs(self.home, self.history))
        routines = {id: pair for id, pair in offered.items() if isinstance(pair[0], RoutineProposal)}
        try:
            acceptance.require_flag(Flags(os.environ))
        except Refusal as refusal:
            yield from (Refusal(f"{id}: {refusal}") for id in routines)
        else:
            yield from self._accepted([*routines.values()])
        for id in (id for id in offered if id not in routines):
            yield Refusal(f"{id} drops messages, so it is accepted only by its id")

    def remove(self, id: str) -> Change:
        acceptance.remove(self.home, id, operator())
        return Change(id, RoutineStore(self.home).path)

    def _accepted(self, chosen: Sequence[tuple[Proposal, JobStudy]]) -> Iterator[Change]:
        acceptance.accept(self.home, chosen, operator(), self.history)
        for proposal, _ in chosen:
            yield Change(proposal.id, RoutineStore(self.home).path, [*_writing_steps(proposal)])


def _writing_steps(proposal: Proposal) -> Iterator[str]:
    if isinstance(proposal, RoutineProposal) and proposal.might_write:
        yield f"{proposal.id} ({proposal.name}) now runs with nobody asked, in {proposal.directory}:"
        yield from (f"  {line}" for step in proposal.steps if step.effect != "read" for line in step_lines(step))
