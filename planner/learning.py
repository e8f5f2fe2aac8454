"""The learner of routines and habits: from past examples to the steps that the model usually begins with.

A routine's examples are the runs of one job. A habit's are the turns whose requests are alike.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from .calls import Call

MIN_EXAMPLES = 5
WINDOW = 20
"""Only so many of the latest runs or turns count, since the model's ways change."""


class Usual(NamedTuple):
    """How often the model must have made a call. It strays now and then, but must not have given the call up."""

    share: float
    times: int
    lately: int
    of_the_last: int

    def holds(self, made: Sequence[bool]) -> bool:
        """Whether the call is usual. `made` has an item for each run or turn, oldest first."""
        return sum(made) >= max(self.times, self.share * len(made)) and sum(made[-self.of_the_last :]) >= self.lately


USUAL_STEP = Usual(share=2 / 3, times=MIN_EXAMPLES, lately=3, of_the_last=5)
# An answer rests on each skill that the model may have read, so a routine must load one to notice that it changed.
USUAL_SKILL = Usual(share=1 / 3, times=MIN_EXAMPLES, lately=1, of_the_last=5)
USUAL_READ = Usual(share=0.6, times=3, lately=1, of_the_last=3)


class Position(Protocol):
    """How far one example has got, after the steps that were learned so far."""

    @property
    def following(self) -> Mapping[Any, Call]:
        """Its calls that could be the next step, each under a key that is equal for all that would be one step."""

    def made(self, key: Any) -> bool | None:
        """Whether it made such a call. None if it had the result already, and so says nothing against the step."""

    def after(self, step: Any) -> Self: ...


_Position = TypeVar("_Position", bound=Position)
_Step = TypeVar("_Step")
Makers = list[tuple[_Position, Call]]
"""The examples that made a call, each with its own wording of it."""


def learn(
    positions: Sequence[_Position],
    usual: Callable[[Call], Usual],
    choose: Callable[[dict[Any, Makers[_Position]], Sequence[_Position], Sequence[_Step]], _Step | None],
    most: int,
) -> list[_Step]:
    """Learns up to `most` steps, one after another, from examples that come oldest first.

    `choose` makes the next step from the usual calls by key, the positions and the steps so far. None ends it.
    """
    steps: list[_Step] = []
    while len(steps) < most and (step := choose(_usual_calls(positions, usual), positions, steps)):
        steps.append(step)
        positions = [position.after(step) for position in positions]
    return steps


def _usual_calls(positions: Sequence[_Position], usual: Callable[[Call], Usual]) -> dict[Any, Makers[_Position]]:
    by_key: dict[Hashable, Makers[_Position]] = defaultdict(list)
    for position in positions:
        for key, call in position.following.items():
            by_key[key].append((position, call))

    def is_usual(key: Hashable, makers: Makers[_Position]) -> bool:
        rule, record = usual(makers[0][1]), (position.made(key) for position in positions)
        return len(makers) >= rule.times and rule.holds([made for made in record if made is not None])

    return {key: makers for key, makers in by_key.items() if is_usual(key, makers)}
