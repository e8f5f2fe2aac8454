"""Turns a routine's steps into the calls of one run, and finds each among the calls that the run has made.

A step's argument may hold a slot for a date, or `{STEP:LINE:WORD}` for a word of an earlier step's output. Lines and
words count from 0, or from the end if negative. The step `input` is the data in the run's first message.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..calls import Arguments, Call
from ..date_slots import with_dates
from ..graph import Task
from .results import output_of
from .runs import Run
from .wording import Meaning, meaning_of

VALUE_SLOT = re.compile(r"(?<!\$)\{(?P<step>s\d+|input):(?P<line>-?\d+):(?P<word>-?\d+)\}")
_WORD = re.compile(r"""[^\s"',|\[\]{}]+""")
# No shell gives any of these a meaning, so such a value needs no quotes and cannot break out of any.
_SAFE_VALUE = re.compile(r"(?!-|.*\.\.)[\w./@:+-]{1,300}")
_EDGE_LINES = 10


class Step(NamedTuple):
    """A task of a routine, in one run."""

    task: Task
    call: Call
    meaning: Meaning
    made: Call | None
    """The first call of the run that is this step, in any wording."""

    @property
    def is_skill(self) -> bool:
        return self.task.capability == "skill_view"

    @property
    def text(self) -> str:
        return output_of(self.made.tool, self.made.result or "").text if self.made else ""


def bind(tasks: Sequence[Task], run: Run) -> list[Step]:
    """The routine's steps in this run. It stops at the first that needs a value which the run does not have."""
    steps: list[Step] = []
    for task in tasks:
        if not (step := bind_next(task, steps, run)):
            break
        steps.append(step)
    return steps


def bind_next(task: Task, earlier: Sequence[Step], run: Run) -> Step | None:
    def value(found: re.Match[str]) -> str:
        word = _WORD.findall(_sources(earlier, run)[found["step"]].splitlines()[int(found["line"])])[int(found["word"])]
        if not _SAFE_VALUE.fullmatch(word):
            raise LookupError(word)
        return str(word)

    try:
        arguments = {
            name: VALUE_SLOT.sub(value, with_dates(given, run.period.today)) if isinstance(given, str) else given
            for name, given in task.arguments.items()
        }
    except LookupError:
        return None
    call = Call(task.capability, arguments)
    meaning = meaning_of(call, earlier[-1].meaning.after if earlier else run.place)
    return Step(task, call, meaning, run.calls[run.keys.index(meaning.key)] if meaning.key in run.keys else None)


def with_a_value(arguments: Arguments, earlier: Sequence[Step], run: Run) -> Iterator[Arguments]:
    """Each way in which one word of an earlier output may have got into these arguments."""
    written = str(list(arguments.values()))
    for source, text in _sources(earlier, run).items():
        lines = text.splitlines()
        for line in (*range(min(len(lines), _EDGE_LINES)), *range(-1, -min(len(lines), _EDGE_LINES) - 1, -1)):
            words = _WORD.findall(lines[line])
            for place, word in enumerate(words):
                if len(word) > 1 and word in written and _SAFE_VALUE.fullmatch(word):
                    for index in (place, place - len(words)):
                        yield _replaced(arguments, word, f"{{{source}:{line}:{index}}}")


def _sources(earlier: Sequence[Step], run: Run) -> dict[str, str]:
    return {step.task.id: step.text for step in earlier if not step.is_skill} | {"input": run.data}


def _replaced(arguments: Arguments, old: str, new: str) -> Arguments:
    return {name: value.replace(old, new) if isinstance(value, str) else value for name, value in arguments.items()}
