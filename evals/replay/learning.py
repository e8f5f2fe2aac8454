"""What habits would have saved in a replay. Each turn is planned with those learned from earlier turns alone."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

from ...execution.history.turns import PastTurn
from ...execution.plugins.recipes import MAX_RECIPES, with_recipes
from ...planner.graph import Plan, Task
from ...planner.guesses import merge_over_guesses
from ...planner.learning import MIN_EXAMPLES
from ...planner.prefetch import recipes
from ...planner.prefetch.recipes import RULE_PREFIX, Recipe
from ..habits.examples import StudiedTurn, day_then, gather
from ..habits.grouping import find_habits
from .planning import PastPlanner, ReplayedTurn

# Habits are learned again whenever the history has grown by this share, as if `reflect --accept all` ran then.
GROWTH = 0.2


class Learning:
    def __init__(self, history: Iterable[PastTurn], planner: PastPlanner) -> None:
        """Learns from the whole history at once, since that holds the turns by session and not by time."""
        self._host, self._halt = planner.host, planner.authority.halt
        host, examples = planner.host, gather((), history)
        turns = [StudiedTurn(example, host) for example in examples]
        self._times: list[float] = []
        self._books: list[Sequence[Recipe]] = []
        self._counts: Counter[str] = Counter()
        count = MIN_EXAMPLES
        while count < len(turns):
            proposals = find_habits(turns[:count], host.tilde, lambda example, read: True)
            self._times.append(examples[count - 1].time)
            self._books.append([proposal.recipe for proposal in proposals if proposal.clears_the_bar][:MAX_RECIPES])
            count += max(int(GROWTH * count), 1)

    def add(self, turn: ReplayedTurn) -> None:
        """Scores a turn without today's recipes, and again with those that had been learned by its time."""
        planned, time, own = turn.planned, turn.past.time or 0, _without_habits(turn.planned.plan)
        bare = turn if len(own) == len(planned.plan.tasks) else turn.rejudged(self._halt, Plan(tasks=own))
        without = bare.scores.avoidable_calls
        self._counts.update(without=without, with_learning=without)
        # A turn at the very time of the last example may be that example.
        if not (learned := bisect_left(self._times, time)) or not (book := self._books[learned - 1]):
            return
        facts = tuple(fact for fact in planned.evidence.facts if fact.kind != recipes.FACT)
        then = planned.evidence.model_copy(update={"facts": facts, "today": day_then(time, self._host)})
        habitual = recipes.plan(planned.situation.request, with_recipes(book, planned.situation, then))
        if habitual.tasks:
            taught = turn.rejudged(self._halt, merge_over_guesses([bare.planned.plan, habitual]))
            added = {task.id for task in taught.planned.plan.tasks if task.rule_id.startswith(RULE_PREFIX)}
            added &= {*taught.planned.having("brief")}
            confirmed = added - set(taught.planned.score(turn.calls).unused)
            gain = taught.scores.avoidable_calls - without
            self._counts.update(with_learning=gain, planned=len(added), confirmed=len(confirmed))

    def figures(self) -> dict[str, float | None]:
        """The calls saved `without` any recipe and `with_learning`, and how many of the habits' reads were made."""
        counts = {name: self._counts[name] for name in ("without", "with_learning", "planned", "confirmed")}
        precision = round(counts["confirmed"] / counts["planned"], 3) if counts["planned"] else None
        return {**counts, "habits": len(self._books[-1]) if self._books else 0, "precision": precision}


def _without_habits(plan: Plan) -> tuple[Task, ...]:
    gone = {task.id for task in plan.tasks if task.rule_id.startswith(RULE_PREFIX)}
    gone |= {task.id for task in plan.tasks if any(ref.task in gone for ref in task.refs.values())}
    kept = (task for task in plan.tasks if task.id not in gone)
    return tuple(task.model_copy(update={"needs": tuple(n for n in task.needs if n not in gone)}) for task in kept)
