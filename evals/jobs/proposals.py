"""Proposes changes to one scheduled job, each with its evidence and what it would save. It changes nothing."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ...execution.hermes.cron import CONTEXT_FILES, SkillText, blocks_a_run, find_skill, is_dangerous
from ...execution.jobs.job import ModelJob
from ...execution.jobs.pre_run import CONTROL_EVERY
from ...execution.jobs.records import ChangedJob, JobChange, OpeningCall, file_stamp, short_hash
from ...execution.jobs.timestamps import depends_on_calendar, has_timestamp, names_days
from ...execution.jobs.woken_run import may_write
from ...planner.records import Record
from ...policy.secrets.redaction import MASK, holds_secret, redact
from .regularities import MIN_RUNS, RECENT_RUNS, opens_with, quiet_outputs, usual_opening, usual_skills
from .runs import PastCall, PastRun

MAX_CALL_CHARS = 4_000


class JobEvidence(Record):
    runs: int
    """Those that were looked at."""
    supporting_runs: int
    summary: str


@dataclass(frozen=True)
class JobProposal:
    job: ModelJob
    change: JobChange
    evidence: JobEvidence
    calls_saved_per_run: float
    needs: str | None = None
    """The id of a proposal that must be accepted first."""

    @property
    def calls_saved_per_week(self) -> float:
        return self.calls_saved_per_run * self.job.cron.schedule.runs_a_week()

    @property
    def might_write(self) -> bool:
        return self.change.kind == "opening" and any(may_write(c.tool, c.arguments) for c in self.change.calls)


class JobStudy:
    def __init__(self, job: ModelJob, changed: ChangedJob, runs: Sequence[PastRun]) -> None:
        self._job, self._changed = job, changed
        self._runs, self._recent = runs, runs[-RECENT_RUNS:]
        self._has_skills = [*job.cron.skills, *(change.skill for change in changed.in_force("skill") if change.skill)]
        self._directory = job.workdir or _agreed_directory(self._recent)
        self._is_local = all(run.is_local for run in self._recent)

    def proposals(self) -> Iterator[JobProposal]:
        yield from self._skills()
        opening = self._changed.the("opening")
        if longer := self._opening(opening.calls if opening else ()):
            yield longer
            opening = longer.change
        if quiet := self._quiet(opening):
            yield replace(quiet, needs=longer.change.id if longer else None)

    def _skills(self) -> Iterator[JobProposal]:
        for name in usual_skills(self._runs):
            skill = None if name in self._has_skills else find_skill(name)
            if skill and not blocks_a_run(skill.text):
                loading = [run for run in self._recent if name in run.skills]
                # Skills that are loaded in one round share the credit for it.
                shares = [1 / list(run.skills.values()).count(run.skills[name]) for run in loading if _alone(run, name)]
                summary = f"{len(loading)} of its last {len(self._recent)} runs loaded it"
                change = JobChange(id=self._id("skill", name), kind="skill", skill=name)
                yield self._proposal(change, len(loading), summary, sum(shares) / len(self._recent))

    def _opening(self, in_force: Sequence[OpeningCall]) -> JobProposal | None:
        if not (self._is_local and self._directory and os.path.isdir(self._directory)):
            return None
        calls = usual_opening(self._runs, self._allows, depends_on_calendar(self._job.prompt))
        if len(calls) <= len(in_force):
            return None
        alike = [run for run in self._recent if opens_with(run, calls)]
        timeout_s = max(past.timeout_s for run in alike for past in run.calls[: len(calls)])
        change = JobChange(
            id=self._id("opening", [call.model_dump() for call in calls], self._directory),
            kind="opening",
            calls=tuple(calls),
            directory=self._directory,
            timeout_s=timeout_s or None,
        )
        saved = sum(len(_rounds(run.calls[: len(calls)]) - _rounds(run.calls[len(calls) :])) for run in alike)
        summary = f"{len(alike)} of its last {len(self._recent)} runs opened with these calls"
        return self._proposal(change, len(alike), summary, saved / len(self._recent))

    def _allows(self, past: PastCall) -> bool:
        if not (call := past.call) or len(call.text) > MAX_CALL_CHARS or (self._job.is_order and past.may_write):
            return False
        values = [str(value) for value in call.arguments.values()]
        # A date in a path or an argument would be out of date tomorrow.
        if any(holds_secret(value) or MASK in redact(value) or has_timestamp(value) for value in values):
            return False
        return not blocks_a_run(call.text) and not (call.command and is_dangerous(call.command))

    def _quiet(self, opening: JobChange | None) -> JobProposal | None:
        job = self._job
        if not (self._is_local and (opening or self._changed.own_script)) or job.cron.context_from:
            return None
        names = sorted({*self._has_skills, *(name for run in self._recent for name in run.skills)})
        skills = [skill for skill in map(find_skill, names) if skill]
        if len(skills) < len(names) or depends_on_calendar(job.prompt) or any(names_days(s.text) for s in skills):
            return None
        watched = self._watched(skills)
        calls = opening.calls if opening else ()
        outputs = quiet_outputs(self._runs, calls, self._counts(watched))
        stamps = {path: file_stamp(path) for path in watched}
        in_force = self._changed.the("quiet")
        is_covered = in_force and in_force.watched.items() <= stamps.items() and set(names) <= set(in_force.skills)
        if not outputs or (in_force and is_covered and in_force.calls == calls and set(outputs) <= {*in_force.outputs}):
            return None
        change = JobChange(
            id=self._id("quiet", opening and opening.id, sorted(outputs)),
            kind="quiet",
            calls=calls,
            outputs=tuple(sorted(outputs)),
            watched=stamps,
            skills=tuple(names),
        )
        silent = [run for runs in outputs.values() for run in runs]
        what = "one output" if len(outputs) == 1 else f"{len(outputs)} outputs"
        summary = f"{what} of its opening ended in silence {len(silent)} times, and never otherwise"
        since = min(run.time for run in silent)
        share = len(silent) / sum(run.time >= since for run in self._runs)
        return self._proposal(change, len(silent), summary, share * (1 - 1 / CONTROL_EVERY), len(self._runs))

    def _watched(self, skills: list[SkillText]) -> list[str]:
        """The files that the model saw without asking."""
        given = {
            self._file(item.path) for run in self._recent for item in run.briefed if item.capability == "read_file"
        }
        rules = [os.path.join(self._job.workdir, name) for name in CONTEXT_FILES if self._job.workdir]
        return sorted({*given, *rules, *(skill.file for skill in skills)})

    def _counts(self, watched: list[str]) -> Callable[[PastRun], bool]:
        edited = max((os.stat(path).st_mtime for path in watched if os.path.exists(path)), default=0)

        def counts(run: PastRun) -> bool:
            # Whatever else a briefing gave could have differed, and the opening would not show it.
            is_known = all(item.capability == "read_file" and self._file(item.path) in watched for item in run.briefed)
            return is_known and run.is_local and run.time >= edited

        return counts

    def _file(self, path: str | None) -> str:
        return os.path.join(self._directory or "", os.path.expanduser(path or ""))

    def _id(self, kind: str, *parts: object) -> str:
        return f"{kind}-{short_hash(self._job.id, self._job.fingerprint, *parts)[:8]}"

    def _proposal(self, change: JobChange, support: int, summary: str, saved: float, runs: int = 0) -> JobProposal:
        evidence = JobEvidence(runs=runs or len(self._recent), supporting_runs=support, summary=summary)
        return JobProposal(job=self._job, change=change, evidence=evidence, calls_saved_per_run=saved)


def _agreed_directory(runs: Sequence[PastRun]) -> str | None:
    """A job with no directory of its own starts in the gateway's, which may have changed."""
    latest = {run.directory for run in runs[-MIN_RUNS:]}
    return next(iter(latest)) if len(latest) == 1 else None


def _rounds(calls: Sequence[PastCall]) -> set[int]:
    return {past.round for past in calls} - {0}


def _alone(run: PastRun, skill: str) -> bool:
    return run.skills[skill] not in _rounds(run.calls)
