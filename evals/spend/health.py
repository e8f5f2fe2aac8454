"""Which jobs are broken, judged by what their tools gave, since Hermes calls a run `ok` once the model has answered."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Literal, NamedTuple

from ...execution.history.export import open_history
from ...execution.history.runs import runs_of
from ...execution.installed.cron import CronJob
from ...execution.routines.jobs import Jobs
from ...planner.routines.results import output_of
from ...planner.routines.runs import INERT, Run
from ...planner.routines.words import words_in
from ...policy.secrets.redaction import redacted_head

Health = Literal["ok", "failing", "unanswered", "empty", "duplicate"]
MIN_BAD_RUNS = 3
_LATEST, _LATEST_FOR_EMPTY = 5, 20
_MAX_TRACED_RUNS = 5_000
_EMPTY_SHARE, _DIGGING_CALLS = 0.25, 3
# A script's failure shows in its output even where `|| true` or a pipe hides its status.
_CRASH = re.compile(
    r"^Traceback \(most recent call last\):|^fatal: "
    r"|: (?:command not found|Permission denied|No such file or directory)$",
    re.MULTILINE,
)
_READS_A_LOG = re.compile(r"\b(?:cat|tail|head|grep|rg|journalctl|logs|find|ls|du)\b")
_SCRIPT_ERROR = "its pre-run script"


class Fault(NamedTuple):
    health: Health
    what: str
    sessions: Sequence[str] = ()
    """The runs that it has spoilt. For a duplicate, all."""


def find_faults(home: Path, file: Path | None = None, traces: bool = True) -> dict[str, Fault]:
    """Each broken job's fault. Without `traces` only the latest runs are read, so its `sessions` are incomplete."""
    history, jobs = open_history(home, file), Jobs(home)
    sessions = jobs.sessions_in(history.ids_by_time())

    def latest(ids: Mapping[str, Sequence[str]]) -> dict[str, list[Run]]:
        found: dict[str, list[Run]] = {job: [] for job in ids}
        for run, _ in runs_of(history, {id for of in ids.values() for id in of}):
            found[str(jobs.of_session(run.session))].append(run)
        return found

    runs = latest({job: ids[-_LATEST - 1 :] for job, ids in sessions.items() if traces or job in jobs.by_id})
    runs |= latest({job: sessions[job][-_LATEST_FOR_EMPTY:] for job, of in runs.items() if any(map(_was_debugged, of))})
    faults = dict(_duplicates(jobs.by_id, runs, sessions))
    for job, of in runs.items():
        if not (found := diagnose(of)):
            continue
        fault, is_spoilt = found
        depth = len(of)
        while traces and depth < min(len(sessions[job]), _MAX_TRACED_RUNS) and _goes_back(fault, of, is_spoilt):
            of = [*latest({job: sessions[job][-4 * depth : -depth]})[job], *of]
            depth *= 4
        faults[job] = fault._replace(sessions=[run.session for run in _spoilt(fault, of, is_spoilt)])
    return faults


def diagnose(runs: Sequence[Run]) -> tuple[Fault, Callable[[Run], bool]] | None:
    """Finds a job's fault in its latest runs, with a function that tells whether a run has it."""
    if len(runs) >= MIN_BAD_RUNS and all(run.answer is None for run in runs[-MIN_BAD_RUNS:]):
        return Fault("unanswered", "the model gives no answer"), lambda run: run.answer is None
    answered = [run for run in runs if run.answer is not None]
    failures = [_failures(run) for run in answered[-_LATEST:]]
    for key, times in Counter(key for failed in failures for key in failed).most_common():
        # One run in which the model strayed does not clear it, but one in which the command worked does.
        last = next((run for run in reversed(answered) if key in run.keys or key == _SCRIPT_ERROR), None)
        if times >= MIN_BAD_RUNS and last and (what := _failures(last).get(key)):
            return Fault("failing", what), lambda run: key in _failures(run)  # noqa: B023
    if (times := sum(map(_was_debugged, answered))) >= max(MIN_BAD_RUNS, _EMPTY_SHARE * len(answered)):
        what = (
            f"its first command printed nothing in {times} of its last {len(answered)} runs, and the model debugged it"
        )
        return Fault("empty", what), _was_debugged
    return None


def _failures(run: Run) -> dict[str, str]:
    """Each command that failed the last time that the run made it, by key, with what went wrong."""
    failed = {_SCRIPT_ERROR: f"{_SCRIPT_ERROR} fails"} if "## Script Error\n" in run.data else {}
    first = next((key for key, call in zip(run.keys, run.calls, strict=True) if call.command), None)
    for key, call in zip(run.keys, run.calls, strict=True):
        # A later look that fails is how a model finds its way, and no fault of the job's.
        if not call.command or (key != first and _READS_A_LOG.search(call.command)):
            continue
        text, failure, _ = output_of(call.tool, call.result or "")
        crash = not _READS_A_LOG.search(call.command.partition("|")[0]) and _CRASH.search(text)
        failed.pop(key, None)
        if failure or crash:
            said = redacted_head(text.strip().rpartition("\n")[2] or failure, 80)
            command = redacted_head(call.command, 50)
            is_held = failure.startswith("WAITING")
            failed |= {} if is_held else {key: f"`{command}` keeps failing: {said}"}
    return failed


def _was_debugged(run: Run) -> bool:
    calls = [call for call in run.calls if call.tool not in INERT]
    if len(calls) <= _DIGGING_CALLS or not calls[0].command:
        return False
    return not output_of("terminal", calls[0].result or "").text.strip()


def _spoilt(fault: Fault, runs: Sequence[Run], is_spoilt: Callable[[Run], bool]) -> list[Run]:
    """Finds the runs with the fault, back to two sound ones in a row. For an empty output, it finds them all."""
    marks = "".join("x" if is_spoilt(run) else "." for run in runs).rstrip(".")
    start = 0 if fault.health == "empty" else marks.rfind("..") + 1
    return [run for run, mark in zip(runs[start:], marks[start:], strict=False) if mark == "x"]


def _goes_back(fault: Fault, runs: Sequence[Run], is_spoilt: Callable[[Run], bool]) -> bool:
    """Whether the fault may have begun before the first of these runs."""
    oldest = _spoilt(fault, runs, is_spoilt)[:1]
    return any(run in oldest for run in runs[: _LATEST_FOR_EMPTY if fault.health == "empty" else 2])


def _duplicates(
    jobs: Mapping[str, CronJob], runs: Mapping[str, Sequence[Run]], sessions: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, Fault]]:
    """Finds jobs that do what an earlier one does, at the same times and for the same destination."""
    alike: dict[object, list[CronJob]] = {}
    for job in (job for job in jobs.values() if job.enabled and job.schedule.kind not in ("", "once")):
        alike.setdefault((job.schedule.times, job.workdir, job.script, job.deliver, str(job.origin)), []).append(job)
    usual = {id: _usual_calls(of) for id, of in runs.items()}
    for first, second in (pair for group in alike.values() for pair in combinations(group, 2)):
        words, others = words_in(first.prompt), words_in(second.prompt)
        is_reworded = usual.get(first.id) and usual[first.id] == usual.get(second.id)
        is_same = (words, first.skills) == (others, second.skills)
        is_near = is_reworded and len(words & others) > len(words | others) / 2
        if is_same or (is_near and not _watch_other_things(words, others, runs[first.id])):
            what = f"it does the same as {first.title} (job {first.id})"
            yield second.id, Fault("duplicate", what, sessions.get(second.id, ()))


def _watch_other_things(words: frozenset[str], others: frozenset[str], runs: Sequence[Run]) -> bool:
    """Whether two prompts that share a script each name their own limit or their own part of its output."""
    results = (output_of(call.tool, call.result or "").text for run in runs for call in run.calls if call.command)
    shown = words_in(" ".join(results))
    return all(any(word in shown or word[0].isdigit() for word in own) for own in (words - others, others - words))


def _usual_calls(runs: Sequence[Run]) -> set[str]:
    return {
        key for key, times in Counter(key for run in runs for key in set(run.keys)).items() if times > len(runs) / 2
    }
