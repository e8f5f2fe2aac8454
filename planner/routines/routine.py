"""A routine, and its next move in a run: make steps, answer, or wake the model. Live runs and replays share this."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..calls import Call
from ..capabilities.tool_names import capability_of
from ..graph import Plan
from ..learning import MIN_EXAMPLES
from ..records import Record
from . import guards
from .binding import Step, bind
from .evidence import WEEK_S, Experience, Situation, is_within, read_key
from .guards import Precedents, Unknown
from .results import output_of
from .runs import MORE_TOOLS, Run, is_own
from .wording import may_write
from .words import is_unusual, words_for, words_in

SILENT = "[SILENT]"
ANSWER = "answer"
CONTROL_EVERY = 20
MIN_RUNS_FOR_FEWER_TOOLS = 10
_THIN_CONTROL_EVERY = 4
_TOOL_LIFE_S = 5 * WEEK_S
_ALWAYS_OFFERED = frozenset({"terminal", "read_file", "search_files", "write_file", "patch", MORE_TOOLS})
_USED_TOGETHER = ({"skill_view", "skills_list"}, {"tool_call", "tool_search", "tool_describe"})

Obstacle = Callable[[Step], str | None]
"""Why this session may not make a step, if it may not."""


class ChosenSilence(Record):
    """A result of which the operator wants no word."""

    id: str
    situation: str
    limits: tuple[tuple[float, float], ...]
    """The range of each number when they chose. It never grows."""


class Routine(Record):
    """What a person grants. Which results get which answer is learned, and is not part of it."""

    plan: Plan
    silences: tuple[ChosenSilence, ...] = ()


class Steps(NamedTuple):
    calls: list[Call]


class Answer(NamedTuple):
    text: str
    evidence: Precedents
    is_chosen: bool = False


class Wake(NamedTuple):
    reason: str
    """Which guard did not hold."""
    control: str | None = None
    """The id of a step, or `answer`, if its guard held and the model is asked all the same."""


class Disagreement(NamedTuple):
    situation: str
    text: str


def next_move(routine: Routine, experience: Experience, run: Run, obstacle: Obstacle) -> Steps | Answer | Wake:
    """Decides to make steps, answer or wake the model. `run` holds the routine's calls so far, with results."""
    if experience.uncovered:
        return Wake("an earlier run's results have reached nobody yet")
    if not experience.samples[run.basis]:
        return Wake("the job's prompt, skills, context files or model are new")
    steps = bind(routine.plan.tasks, run)
    if waiting := [step for step in steps if not step.made]:
        ready: list[Call] = []
        for step in (step for step in waiting if step.task.needs == waiting[0].task.needs):
            if wake := _wake_before(step, steps, experience, run, obstacle):
                return Steps(ready) if ready else wake
            ready.append(step.call)
        return Steps(ready)
    if len(steps) < len(routine.plan.tasks):
        return Wake(f"step {routine.plan.tasks[len(steps)].id}: an earlier result has no safe value for it")
    try:
        answer = known_answer(routine, experience, steps, run)
    except Unknown as unknown:
        return Wake(f"the answer: {unknown}")
    return Wake("a control of the answer", ANSWER) if _is_control(experience, ANSWER, answer.evidence) else answer


def count_unchecked(routine: Routine, experience: Experience, run: Run, ending: Answer | Wake) -> None:
    """Counts what the routine did without a control. Call it once for each run, after the last move."""
    for id in _own_steps(routine, run) + [ANSWER] * isinstance(ending, Answer):
        experience.unchecked[id] = experience.unchecked.get(id, 0) + 1


def judge_control(routine: Routine, experience: Experience, run: Run) -> Disagreement | None:
    """Compares a finished control with what the routine would have done, and ends what it disagrees with."""
    experience.unchecked = {id: experience.unchecked.get(id, 0) for id in _own_steps(routine, run)}
    if found := _disagreement(routine, experience, run):
        experience.ended[found.situation] = run.period.local
    return found


def tools_to_offer(routine: Routine, experience: Experience, run: Run) -> frozenset[str] | None:
    """The tools that a woken model is sent, or None for all of them."""
    if len(experience.samples[run.basis]) < MIN_RUNS_FOR_FEWER_TOOLS:
        return None
    needed = {tool for tool, time in experience.tools.items() if time > run.period.local - _TOOL_LIFE_S}
    needed |= {capability_of(task.capability) for task in routine.plan.tasks}
    return _ALWAYS_OFFERED.union(needed, *(group for group in _USED_TOGETHER if group & needed))


def _wake_before(
    step: Step, steps: Sequence[Step], experience: Experience, run: Run, obstacle: Obstacle
) -> Wake | None:
    try:
        if why := obstacle(step):
            raise Unknown(why)
        if step.task.effect != "read":
            evidence = guards.for_a_write(experience, experience.situation(step, steps, run))
            is_control = _is_control(experience, step.task.id, evidence)
            return Wake(f"a control of step {step.task.id}", step.task.id) if is_control else None
        if may_write(step.call):
            raise Unknown("with this value it is no read")
        if len(experience.samples[read_key(step, run)]) < MIN_EXAMPLES:
            raise Unknown(f"under this prompt, model and context the model has yet to make it {MIN_EXAMPLES} times")
    except Unknown as unknown:
        return Wake(f"step {step.task.id}: {unknown}")
    return None


def known_answer(routine: Routine, experience: Experience, steps: Sequence[Step], run: Run) -> Answer:
    """The answer in the model's place, once every step has its result. Raises `Unknown` if there is none."""
    now = experience.situation(None, steps, run)
    if any(chosen.situation == now.key and is_within(now.numbers, chosen.limits) for chosen in routine.silences):
        return Answer(SILENT, guards.for_a_chosen_silence(experience, now), is_chosen=True)
    try:
        return Answer(SILENT, guards.for_silence(experience, now, run.basis))
    except Unknown:
        if not any(sample.did == "spoke" for sample in experience.samples[now.key]):
            raise
    evidence = guards.for_an_answer(experience, now)
    return Answer(words_for(evidence, now, results_text(steps, run), _instructions(steps, run)), evidence)


def _own_steps(routine: Routine, run: Run) -> list[str]:
    return [step.task.id for step in bind(routine.plan.tasks, run) if step.made and is_own(step.made)]


def _is_control(experience: Experience, id: str, evidence: Precedents) -> bool:
    every = min(max(len(evidence.support) // 2, _THIN_CONTROL_EVERY), CONTROL_EVERY)
    return experience.unchecked.get(id, 0) >= every - 1


def _disagreement(routine: Routine, experience: Experience, run: Run) -> Disagreement | None:
    tasks = routine.plan.tasks
    steps = bind(tasks, run)
    did = dict(experience.samples_of(tasks, steps, run))
    now: Situation
    try:
        for step in (step for step in steps if step.task.effect != "read" and not (step.made and is_own(step.made))):
            guards.for_a_write(experience, now := experience.situation(step, steps, run))
            if now.key in did and not step.made and (now.has_results or did[now.key].did == "skipped"):
                return Disagreement(now.key, f"the model did not make step {step.task.id}")
        if not (sample := did.get((now := experience.situation(None, steps, run)).key)):
            return None
        answer = known_answer(routine, experience, steps, run)
    except Unknown:  # The routine would have left it to the model too.
        return None
    if answer.is_chosen:
        return None
    if sample.further == "write":
        return Disagreement(now.key, "the model went on to a call that may write")
    if sample.did == "spoke" and answer.text == SILENT:
        return Disagreement(now.key, "the model spoke where the routine has been silent")
    shown = words_in(results_text(steps, run)) | words_in(_instructions(steps, run))
    if sample.did == "spoke" and is_unusual(run.answer or "", answer.evidence.support, shown):
        return Disagreement(now.key, "the model said something other than what the routine has been saying")
    return None


def results_text(steps: Sequence[Step], run: Run) -> str:
    outputs = (output_of(step.made.tool, step.made.result or "") for step in steps if step.made and not step.is_skill)
    return "\n".join(filter(None, [run.data, *(part for output in outputs for part in output)]))


def _instructions(steps: Sequence[Step], run: Run) -> str:
    return "\n".join([run.instructions, *(step.text if step.is_skill else str(step.call.arguments) for step in steps)])
