"""What habits would have saved in a replay. Each turn is planned with those learned from earlier turns alone."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ...execution.host import Host
from ...execution.plugins.recipes import with_recipes
from ...execution.receipts.receipt import Scores
from ...execution.turn.eligibility import halted
from ...execution.turn.planned import PlannedTurn
from ...execution.turn.task_run import simulate
from ...planner.graph import Plan, merge
from ...planner.prefetch import recipes
from ...planner.prefetch.recipes import RULE_PREFIX, Recipe
from ...planner.records import Record
from ...policy.authority.verdicts import judge
from ..habits.examples import gather
from ..habits.generalising import MIN_EXAMPLES
from ..habits.habits import find_habits
from ..habits.proposals import best_first
from ..habits.recipe_store import MAX_RECIPES
from ..habits.studied import day_then, studied
from .history import PastTurn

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

    def add(
        self,
        turn: PastTurn,
        outcome: PlannedTurn,
        scores: Scores,
        score: Callable[[PastTurn, PlannedTurn], Scores],
        halt: str | None,
    ) -> None:
        """`scores` are those of `outcome`, which today's recipes are a part of."""
        own = tuple(task for task in outcome.plan.tasks if not task.rule_id.startswith(RULE_PREFIX))
        bare = outcome if len(own) == len(outcome.plan.tasks) else _replanned(outcome, Plan(tasks=own), halt)
        without = (scores if bare is outcome else score(turn, bare)).avoidable_calls
        self._counts.update(without=without, with_learning=without)
        # A turn at the very time of the last example may be that example.
        if not (learned := bisect_left(self._times, turn.time or 0)) or not (book := self._books[learned - 1]):
            return
        facts = tuple(fact for fact in outcome.evidence.facts if fact.kind != recipes.FACT)
        then = outcome.evidence.model_copy(update={"facts": facts, "today": day_then(turn.time or 0, self._host)})
        habitual = recipes.plan(outcome.situation.request, with_recipes(book, outcome.situation, then))
        if habitual.tasks:
            taught = _replanned(outcome, merge([bare.plan, habitual]), halt)
            added = {task.id for task in taught.plan.tasks if task.rule_id.startswith(RULE_PREFIX)}
            added &= {*taught.having("brief")}
            confirmed = added - set(taught.score(turn.calls).unused)
            self._counts.update(
                with_learning=score(turn, taught).avoidable_calls - without,
                planned=len(added),
                confirmed=len(confirmed),
            )

    def figures(self) -> LearningFigures:
        counts = {name: self._counts[name] for name in ("without", "with_learning", "planned", "confirmed")}
        precision = round(counts["confirmed"] / counts["planned"], 3) if counts["planned"] else None
        return LearningFigures(**counts, habits=len(self._books[-1]) if self._books else 0, precision=precision)


def _replanned(outcome: PlannedTurn, plan: Plan, halt: str | None) -> PlannedTurn:
    verdicts = halted(judge(plan, outcome.policy), plan, halt)
    return replace(outcome, plan=plan, verdicts=verdicts, steps=simulate(plan, verdicts))
