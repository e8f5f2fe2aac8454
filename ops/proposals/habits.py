"""Habits and golden cases, as proposals. Both come from one pass over people's past turns."""

from collections.abc import Iterator, Sequence

from ...evals.habits.generalising import MIN_EXAMPLES
from ...evals.habits.proposals import BAR, CountedRead, RecipeProposal
from ...evals.habits.reflection import Reflection, reflect
from ...evals.report.wording import count
from ...execution.installed.host import operator_host
from ...planner.errors import Refusal
from ...planner.prefetch.recipes import Read, Recipe
from ..terminal.output import one_line
from ..terminal.plan_text import call_text
from ..terminal.progress import progress_bar
from .kind import Change, Kind, Listing
from .recipe_checks import accept, accept_all
from .recipe_store import remove


class Habits(Kind):
    def listing(self, details: bool) -> Listing:
        reflection = self._reflect()
        return Listing([*_lines(reflection)], reflection.model_dump(), bool(reflection.recipes or reflection.cases))

    def accept(self, ids: Sequence[str]) -> Iterator[Change]:
        return (accept(self.home, self._reflect(), id) for id in ids)

    def accept_safe(self) -> Iterator[Change | Refusal]:
        reflection = self._reflect()
        for outcome in accept_all(self.home, reflection).values():
            # The first note, that the golden suite passes, goes without saying here.
            yield outcome if isinstance(outcome, Refusal) else outcome._replace(notes=outcome.notes[1:])
        yield from (Refusal(f"{r.id} has a precision below {BAR}") for r in reflection.recipes if not r.clears_the_bar)

    def remove(self, id: str) -> Change:
        return Change(id, remove(self.home, id))

    def _reflect(self) -> Reflection:
        with progress_bar() as show:
            return reflect(self.home, operator_host(), self.history, show)


def _lines(report: Reflection) -> Iterator[str]:
    damage = f" Damaged rows skipped: {report.damaged_rows:,}." if report.damaged_rows else ""
    yield ""
    if report.recipes:
        yield f"Proposed recipes, from {count(report.turns, 'turn')} of your conversations.{damage}"
    else:
        yield f"No habit was found in {count(report.turns, 'turn')} of your conversations.{damage}"
        yield f"It takes {MIN_EXAMPLES} similar requests that the agent begins by reading the same files."
    for recipe in report.recipes:
        yield from _recipe_lines(recipe)
        yield (
            f"    support: {recipe.support} of {recipe.turns} turns; precision on turns it was not learned from: "
            f"{recipe.precision:.2f} ({recipe.confirmed} of {recipe.predicted} reads)"
            + ("" if recipe.clears_the_bar else ", too low for `--accept all`")
        )
    if report.cases:
        yield from ("", "Proposed golden cases: the agent began with these reads")
    for case in report.cases:
        times = f"  ({case.turns} times)" if case.turns > 1 else ""
        yield f"  {case.id}  {one_line(case.request, 100)}{times}"
        yield from (f"    {_read_text(read)}{'  (missed)' if read.missed else ''}" for read in case.reads)
    if report.accepted:
        yield from ("", "Accepted recipes (`reflect --remove ID` takes one away)")
    for accepted in report.accepted:
        yield from _recipe_lines(accepted)


def _recipe_lines(recipe: Recipe | RecipeProposal) -> Iterator[str]:
    yield f"  {recipe.id}  {one_line(recipe.request, 100)}"
    if recipe.keywords:
        yield f"    for requests like it, with: {', '.join(recipe.keywords)}"
    yield f"    in {recipe.cwd or 'any directory, as the record names none'}"
    for read in recipe.reads:
        yield f"    {_read_text(read)}" + (f"  ({read.turns} turns)" if isinstance(read, CountedRead) else "")


def _read_text(read: Read) -> str:
    return call_text(read.capability, read.arguments, width=400)
