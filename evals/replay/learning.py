"""What habits would have saved in a replay. Each turn is planned with those learned from earlier turns alone."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

from ...execution.host import Host
from ...execution.plugins.recipes import MAX_RECIPES, with_recipes
from ...execution.receipts.receipt import Scores
from ...execution.turn.planned import PlannedTurn
from ...planner.graph import Plan, Task
from ...planner.guesses import merge_over_guesses
from ...planner.prefetch import recipes
from ...planner.prefetch.recipes import RULE_PREFIX, Recipe
from ...planner.records import Record
from ..habits.examples import gather
from ..habits.generalising import MIN_EXAMPLES
from ..habits.habits import find_habits
from ..habits.proposals import best_first
from ..habits.studied import day_then, studied
from .history import PastTurn
from .planning import rejudged, scored

# Habits are learned again whenever the history has grown by this share, as if `reflect --accept all` ran then.
GROWTH = 0.2


class LearningFigures(Record):
    without: int
    """Model calls that could have been saved with no recipe at all, not even those that are accepted today."""
    with_learning: int
    habits: int
    """Those learned by the end."""
    planned: int
    confirmed: int
    """Of the reads that only habits planned, those that the agent made."""
    precision: float | None


class Learning:
    def __init__(self, history: Iterable[PastTurn], host: Host) -> None:
        """It reads the whole history first, since that holds the turns by session and not by time."""
        examples = gather((), history)
        turns = [studied(example, host) for example in examples]
        self._times: list[float] = []
        self._books: list[Sequence[Recipe]] = []
        self._counts: Counter[str] = Counter()
        count = MIN_EXAMPLES
        while count < len(turns):
            proposals = best_first(find_habits(turns[:count], host.tilde, lambda example, read: True))
            self._times.append(examples[count - 1].time)
            self._books.append([proposal.recipe for proposal in proposals if proposal.clears_the_bar][:MAX_RECIPES])
            count += max(int(GROWTH * count), 1)
        self._host = host

    def add(self, turn: PastTurn, outcome: PlannedTurn, scores: Scores, halt: str | None) -> None:
        """`scores` are those of `outcome`, which today's recipes are a part of."""
        own = _without_habits(outcome.plan)
        bare = outcome if len(own) == len(outcome.plan.tasks) else rejudged(outcome, halt, Plan(tasks=own))
        without = (scores if bare is outcome else scored(turn, bare)).avoidable_calls
        self._counts.update(without=without, with_learning=without)
        # A turn at the very time of the last example may be that example.
        if not (learned := bisect_left(self._times, turn.time or 0)) or not (book := self._books[learned - 1]):
            return
        facts = tuple(fact for fact in outcome.evidence.facts if fact.kind != recipes.FACT)
        then = outcome.evidence.model_copy(update={"facts": facts, "today": day_then(turn.time or 0, self._host)})
        habitual = recipes.plan(outcome.situation.request, with_recipes(book, outcome.situation, then))
        if habitual.tasks:
            taught = rejudged(outcome, halt, merge_over_guesses([bare.plan, habitual]))
            added = {task.id for task in taught.plan.tasks if task.rule_id.startswith(RULE_PREFIX)}
            added &= {*taught.having("brief")}
            confirmed = added - set(taught.score(turn.calls).unused)
            self._counts.update(
                with_learning=scored(turn, taught).avoidable_calls - without,
                planned=len(added),
                confirmed=len(confirmed),
            )

    def figures(self) -> LearningFigures:
        counts = {name: self._counts[name] for name in ("without", "with_learning", "planned", "confirmed")}
        precision = round(counts["confirmed"] / counts["planned"], 3) if counts["planned"] else None
        return LearningFigures(**counts, habits=len(self._books[-1]) if self._books else 0, precision=precision)


def _without_habits(plan: Plan) -> tuple[Task, ...]:
    gone = {task.id for task in plan.tasks if task.rule_id.startswith(RULE_PREFIX)}
    gone |= {task.id for task in plan.tasks if any(ref.task in gone for ref in task.refs.values())}
    kept = (task for task in plan.tasks if task.id not in gone)
    return tuple(task.model_copy(update={"needs": tuple(n for n in task.needs if n not in gone)}) for task in kept)
