"""A job's runs as the learner's examples: which of their calls can be a step, and in which wording."""

import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from statistics import fmean
from typing import NamedTuple

from ..calls import Arguments, Call
from ..capabilities.tool_names import KNOWN_READS
from ..date_slots import DATE_SLOT, dated
from ..graph import Plan, Task
from ..learning import MIN_EXAMPLES, USUAL_SKILL, USUAL_STEP, WINDOW, Makers, Usual, learn
from .binding import VALUE_SLOT, Step, bind_next, with_a_value
from .runs import INERT, Run
from .timestamps import timestamps_in
from .wording import may_write

MAX_STEPS = 12
MAX_STEP_CHARS = 4_000
_EARLIER_DAYS = 7
_YEAR_S = 365 * 86_400
_TOOLS = (KNOWN_READS - INERT) | {"terminal", "skill_view", "kanban_list"}
_BACKGROUND = re.compile(r"(?<![&>|])&(?![&>])(?=\s|$)|\b(?:nohup|setsid|disown)\b")

Allows = Callable[[Call], bool]
"""Whether a routine may make this call: it holds no secret, and Hermes does not call it dangerous."""


class RecentRuns:
    """The runs that steps are learned from. They all have the instructions of the latest, if not its model."""

    def __init__(self) -> None:
        self.latest: deque[Run] = deque(maxlen=WINDOW)
        self.earlier: deque[Run] = deque(maxlen=_EARLIER_DAYS)
        """One from each of the last days, to show whether an argument follows the date."""

    def add(self, run: Run) -> None:
        if run.answer is None:
            return
        if self.latest and self.latest[-1].read_instructions.template != run.read_instructions.template:
            self.latest.clear()
            self.earlier.clear()
        if self.latest and self.latest[-1].period.today.date() != run.period.today.date():
            self.earlier.append(self.latest[-1])
        self.latest.append(run)


class _Position(NamedTuple):
    run: Run
    steps: list[Step]
    following: dict[str, Call]

    def made(self, key: str) -> bool:
        return key in self.following

    def after(self, task: Task) -> "_Position":
        step = bind_next(task, self.steps, self.run) if self.following else None
        if not (step and (step.is_skill or step.meaning.key in self.following)):
            return self._replace(following={})
        return _position(self.run, [*self.steps, step])


class _Candidate(NamedTuple):
    task: Task
    made: Makers[_Position]


def learn_steps(runs: RecentRuns, allows: Allows) -> Plan:
    def choose(usual: dict[str, Makers[_Position]], latest: Sequence[_Position], tasks: Sequence[Task]) -> Task | None:
        before = (run for run in runs.earlier if run.period.start < runs.latest[0].period.start)
        earlier = (reduce(_Position.after, tasks, _position(run, [])) for run in before)
        found = next(_literal(usual, allows), None) or next(_bound(latest, earlier, allows), None)
        return found and found.task.model_copy(update={"id": f"s{len(tasks) + 1}", "needs": _needs(found, tasks)})

    return Plan(tasks=tuple(learn([_position(run, []) for run in runs.latest], _usual, choose, MAX_STEPS)))


def step_of(call: Call) -> Task:
    return Task(
        id="", capability=call.tool, arguments=dict(call.arguments), effect="write" if may_write(call) else "read"
    )


def _position(run: Run, steps: list[Step]) -> _Position:
    """Finds the calls that could be next. A read may follow stray reads, but a write may have depended on them."""
    done = {step.meaning.key for step in steps}
    following: dict[str, Call] = {}
    first_look: int | None = None
    for key, call in zip(run.keys, run.calls, strict=True):
        if key in done or (call.tool in INERT and call.tool != "skill_view"):
            continue
        if may_write(call):
            return _Position(run, steps, following | ({key: call} if first_look in (None, call.round) else {}))
        following.setdefault(key, call)
        first_look = first_look or (None if call.tool == "skill_view" else call.round)
    return _Position(run, steps, following)


def _literal(usual: dict[str, Makers[_Position]], allows: Allows) -> Iterator[_Candidate]:
    """The usual calls that could be the next step just as they are, the earliest first."""
    for key, made in sorted(usual.items(), key=lambda item: fmean(p.run.keys.index(item[0]) for p, _ in item[1])):
        position, call = made[-1]
        for wording, _ in Counter(_wording(call) for _, call in made).most_common():
            task = _task(call.tool, json.loads(wording), made)
            looks_like_a_slot = DATE_SLOT.search(wording) or VALUE_SLOT.search(wording)
            # A wording may lean on a `cd` that the routine's earlier steps do not make.
            step = task and not looks_like_a_slot and bind_next(task, position.steps, position.run)
            if task and step and step.meaning.key == key and allows(step.call):
                yield _Candidate(task, made)


def _bound(latest: Sequence[_Position], earlier: Iterable[_Position], allows: Allows) -> Iterator[_Candidate]:
    """Steps with a date or an earlier result's value, which must have held in every run and have varied."""
    active = [position for position in latest if position.following]
    if len(active) < max(MIN_EXAMPLES, USUAL_STEP.share * len(latest)):
        return
    (run, steps, following), examples = active[-1], (*earlier, *active)
    for call in following.values():
        written = json.loads(_wording(call))
        tried = [p for p in examples if any(other.tool == call.tool for other in p.following.values())]
        with_values = () if may_write(call) else with_a_value(written, steps, run)
        for arguments in (dated(written, run.period.today), *with_values):
            if arguments == written or not (task := _task(call.tool, arguments, [(active[-1], call)])):
                continue
            bound = [bind_next(task, position.steps, position.run) for position in tried]
            keys = [step.meaning.key if step else "" for step in bound]
            made = [(p, p.following[key]) for p, key in zip(tried, keys, strict=True) if key in p.following]
            is_usual = _usual(call).holds([any(position is maker for maker, _ in made) for position in latest])
            if len(made) == len(tried) and len(set(keys)) > 1 and is_usual and allows(call):
                yield _Candidate(task.model_copy(update={"effect": step_of(call).effect}), made)


def _usual(call: Call) -> Usual:
    return USUAL_SKILL if call.tool == "skill_view" else USUAL_STEP


def _wording(call: Call) -> str:
    arguments = {
        name: value for name, value in call.arguments.items() if value not in (None, "") and value is not False
    }
    return json.dumps(
        {name: value for name, value in arguments.items() if (call.tool, name) != ("terminal", "timeout")}
    )


def _task(tool: str, arguments: Arguments, made: Makers[_Position]) -> Task | None:
    """The call as a step, or None if it can be none."""
    call, text = Call(tool, arguments), json.dumps(arguments, ensure_ascii=False)
    is_plain = all(isinstance(value, str | int | float) for value in arguments.values())
    if not (is_plain and (tool in _TOOLS or tool.startswith("mcp_"))) or len(text) > MAX_STEP_CHARS:
        return None
    if (
        _spells_a_date(text, made[-1][0].run)
        or arguments.get("background")
        or arguments.get("pty")
        or _BACKGROUND.search(call.command)
    ):
        return None
    limits = [limit for _, past in made if past.command and isinstance(limit := past.arguments.get("timeout"), int)]
    return step_of(call._replace(arguments={**arguments, **({"timeout": max(limits)} if limits else {})}))


def _spells_a_date(text: str, run: Run) -> bool:
    """Whether the text holds a date, which would be stale tomorrow. A far-off number, such as an id, is none."""
    meanings = (stamp.meaning for stamp in timestamps_in(text) if stamp.meaning[0] != "clock")
    return any(kind != "epoch" or abs(int(str(value)) - run.period.start) < _YEAR_S for kind, value, *_ in meanings)


def _needs(found: _Candidate, tasks: Sequence[Task]) -> tuple[str, ...]:
    """The steps that this one waits for. It joins the round before only if the model never waited for that."""
    if not tasks:
        return ()
    before = [(position.steps[-1].made, call) for position, call in found.made]
    is_beside = all(earlier is None or earlier.round >= call.round for earlier, call in before)
    uses_a_value = VALUE_SLOT.search(str(found.task.arguments))
    if is_beside and not uses_a_value:
        return tasks[-1].needs
    return tuple(task.id for task in tasks if task.needs == tasks[-1].needs)
