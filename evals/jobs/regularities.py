"""What a job's runs have in common: the skills that they load, their opening, and the outputs that end in silence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...execution.jobs.outputs import combined
from ...execution.jobs.records import OpeningCall
from .runs import MAX_OPENING_CALLS, PastCall, PastRun

MIN_RUNS = 5
MIN_SILENT_RUNS = 10
RECENT_RUNS = 20
_USUAL_SHARE = 0.8


def is_usual(runs: Sequence[PastRun], did: Callable[[PastRun], bool]) -> bool:
    """An agent strays now and then. One that has strayed twice in its last runs may have changed its ways."""
    marks = [did(run) for run in runs[-RECENT_RUNS:]]
    is_lasting = sum(marks[-MIN_RUNS:]) >= _USUAL_SHARE * MIN_RUNS
    return is_lasting and sum(marks) >= max(MIN_RUNS, _USUAL_SHARE * len(marks))


def usual_skills(runs: Sequence[PastRun]) -> list[str]:
    names = dict.fromkeys(name for run in runs[-RECENT_RUNS:] for name in run.skills)
    return [name for name in names if is_usual(runs, lambda run: name in run.skills)]  # noqa: B023


def opens_with(run: PastRun, opening: Sequence[OpeningCall]) -> bool:
    return [past.call for past in run.calls[: len(opening)]] == list(opening)


def usual_opening(
    runs: Sequence[PastRun], allows: Callable[[PastCall], bool], depends_on_calendar: bool
) -> list[OpeningCall]:
    opening: list[OpeningCall] = []
    while len(opening) < MAX_OPENING_CALLS:
        place = len(opening)
        alike = [run for run in runs[-RECENT_RUNS:] if opens_with(run, opening)]
        following = [run.calls[place] for run in alike if len(run.calls) > place]
        commonest = Counter(past.call for past in following if past.ok).most_common(1)
        if not (commonest and (call := commonest[0][0])):
            break
        made = [past for past in following if past.call == call]
        # The same call again is a wait for something to change.
        if call in opening or not allows(made[-1]) or not is_usual(runs, lambda run: opens_with(run, [*opening, call])):
            break
        if sum(past.ok for past in made) < _USUAL_SHARE * len(made):
            break
        # A write that the agent has once left out, having seen something, is its decision and not its routine.
        may_be_a_choice = bool(opening) or depends_on_calendar or any(run.has_script_output for run in alike)
        got_that_far = [run for run in runs if opens_with(run, opening) and all(p.ok for p in run.calls[:place])]
        if made[-1].may_write and may_be_a_choice and not all(_makes(run, call) for run in got_that_far):
            break
        opening.append(call)
    return opening


class Ending(NamedTuple):
    run: PastRun
    further: list[PastCall]
    """Its calls other than the opening."""


def quiet_outputs(
    runs: Sequence[PastRun], opening: Sequence[OpeningCall], counts: Callable[[PastRun], bool]
) -> dict[str, list[PastRun]]:
    """The digest of each output that has ended in silence often enough and never otherwise, with those runs.

    Any run can speak against an output. Only one that `counts` can speak for it.
    """
    endings: dict[str, list[Ending]] = defaultdict(list)
    for run in runs:
        if opening and not run.calls and not run.was_silent:
            return {}  # It had something to say without looking.
        digest, further = _split(run, opening)
        if digest:
            endings[digest].append(Ending(run, further))
    found = {}
    for digest, alike in endings.items():
        has_acted = any(not run.was_silent or any(past.may_write for past in further) for run, further in alike)
        has_read_on = any(further for _, further in alike[-RECENT_RUNS:])
        silent = [run for run, further in alike if not further and counts(run)]
        if not (has_acted or has_read_on) and len(silent) >= MIN_SILENT_RUNS:
            found[digest] = silent
    return found


def _makes(run: PastRun, call: OpeningCall) -> bool:
    return any(past.call == call for past in run.calls)


def _split(run: PastRun, opening: Sequence[OpeningCall]) -> tuple[str | None, list[PastCall]]:
    """The digest of the opening's output, wherever in the run its calls were made, and the other calls."""
    before = [past.call for past in run.calls if past.round == 0]
    if before != list(opening[: len(before)]):
        return None, []
    further, digests = run.calls[len(before) :], [run.script_digest]
    for call in opening[len(before) :]:
        made = next((past for past in further if past.call == call), None)
        digests.append(made.digest if made else None)
        # The same call again, with the same output, told the agent nothing new.
        further = [past for past in further if not (made and (past.call, past.digest) == (call, made.digest))]
    return combined(digests), further
