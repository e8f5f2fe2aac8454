"""What a habit or a golden case must pass before it is stored."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...evals.golden.baseline import HARMLESS, Status
from ...evals.golden.cases import Case
from ...evals.golden.runner import run_cases
from ...evals.golden.scoring import score
from ...evals.golden.suite import SHIPPED, Suite, SuiteReport, operators_suite, run_suite
from ...evals.habits.proposals import CaseProposal, RecipeProposal, stays_inside
from ...evals.habits.reflection import Reflection
from ...execution.evidence.situation import Situation
from ...execution.plugins.hookspecs import EvidenceSource, hookimpl
from ...execution.plugins.recipes import with_recipes
from ...planner.errors import PlannerError, Refusal
from ...planner.evidence import Evidence
from ...planner.prefetch.recipes import FACT, Recipe
from ...policy.settings.config import Settings
from .kind import Change
from .recipe_store import refusal, store_case, store_recipe

_NO_WORSE: tuple[Status, ...] = (*HARMLESS, "fixed", "new", "edited", "removed")


class _EverywhereRecipes:
    """Recipes made to apply in every case's workspace. Bound to its own directory, none could ever fail a case."""

    def __init__(self, recipes: Iterable[Recipe]) -> None:
        self._recipes = [
            recipe.model_copy(update={"cwd": None, "reads": tuple(filter(stays_inside, recipe.reads))})
            for recipe in recipes
        ]
        self.applied: set[str] = set()

    def _source(self, situation: Situation, evidence: Evidence) -> Evidence:
        evidence = with_recipes(self._recipes, situation, evidence)
        self.applied |= {Recipe.model_validate_json(text).id for text in evidence.texts(FACT)}
        return evidence

    @hookimpl
    def evidence_sources(self) -> list[EvidenceSource]:
        return [self._source]


class _Check(NamedTuple):
    objections: str
    advice: str
    cases: int
    applied: set[str]


def accept(home: Path, reflection: Reflection, id: str, suite: Suite = SHIPPED) -> Change:
    for recipe in reflection.recipes:
        if recipe.id == id:
            check = _check(home, [recipe], reflection.settings, suite)
            return _accept_recipe(home, recipe, reflection.settings, check)
    for case in reflection.cases:
        if case.id == id:
            return _accept_case(home, case, reflection.settings)
    if any(recipe.id == id for recipe in reflection.accepted):
        raise PlannerError(f"{id} is accepted already")
    raise PlannerError(f"no proposal has the id {id} now; `reflect` lists them")


def accept_all(home: Path, reflection: Reflection, suite: Suite = SHIPPED) -> dict[str, Change | Refusal]:
    """Every recipe that clears the bar, by id. The suite runs once, and again only to find which of them fail it."""
    proposals, settings = [recipe for recipe in reflection.recipes if recipe.clears_the_bar], reflection.settings
    outcomes: dict[str, Change | Refusal] = {}
    for proposal, check in _checks(home, proposals, settings, suite):
        try:
            outcomes[proposal.id] = _accept_recipe(home, proposal, settings, check)
        except Refusal as refused:
            outcomes[proposal.id] = refused
    return outcomes


def _checks(
    home: Path, proposals: list[RecipeProposal], settings: Settings, suite: Suite
) -> Iterator[tuple[RecipeProposal, _Check]]:
    if not proposals:
        return
    together = _check(home, proposals, settings, suite)
    suspects = [proposal for proposal in proposals if together.objections and proposal.id in together.applied]
    if not suspects or len(proposals) == 1:
        yield from ((proposal, together) for proposal in proposals)
        return
    yield from _checks(home, [proposal for proposal in proposals if proposal not in suspects], settings, suite)
    yield from ((suspect, _check(home, [suspect], settings, suite)) for suspect in suspects)


def _check(home: Path, proposals: list[RecipeProposal], settings: Settings, suite: Suite) -> _Check:
    recipes = _EverywhereRecipes(proposal.recipe for proposal in proposals)
    run = partial(run_suite, [recipes], unconfined=settings.allow_unconfined_reads)
    own, shipped = run(suite=operators_suite(home)), run(suite=suite)
    # To mend a known failure is no fault in a recipe, and the operator's cases need not have a baseline yet.
    objections, advice = _cases_other_than(shipped, *HARMLESS, "fixed"), _cases_other_than(own, *_NO_WORSE)
    return _Check(objections, advice, len(shipped.results), recipes.applied)


def _accept_recipe(home: Path, proposal: RecipeProposal, settings: Settings, check: _Check) -> Change:
    figures = proposal.model_dump(include={"turns", "support", "predicted", "confirmed", "precision"})
    evidence = [
        {"source": "reflection", **figures},
        {"source": "golden suite", "passed": not check.objections, "cases": check.cases},
    ]
    if check.objections:
        reason = f"the golden suite fails with it, at {check.objections}; `eval` shows whether it also fails without"
        raise refusal(home, proposal.id, reason, evidence)
    notes = [f"The golden suite passes with it: {check.cases} cases."]
    if check.advice:
        notes.append(f"Your own cases, which only advise, object: {check.advice}.")
    if unbriefed := set(proposal.platforms) - set(settings.platforms):
        notes.append(
            f"Turns from {', '.join(sorted(unbriefed))} get no briefing until config.toml's `platforms` has them."
        )
    return Change(proposal.id, store_recipe(home, proposal.recipe, evidence), notes)


def _cases_other_than(report: SuiteReport, *statuses: Status) -> str:
    named = [f"{case.name} ({case.status})" for case in report.cases if case.status not in statuses]
    first, more = ", ".join(named[:3]), len(named[3:])
    return f"{first} and {more} more" if more else first


def _accept_case(home: Path, proposal: CaseProposal, settings: Settings) -> Change:
    written = _as_case(proposal)
    case = Case.model_validate(written)
    (result,) = [score(case, run) for _, run in run_cases({proposal.id: case}, (), settings.allow_unconfined_reads)]
    if not result.passed:
        written["known_failure"] = "the planner missed this in a real conversation"
    file = store_case(home, proposal.id, written, [{"source": "reflection", "turns": proposal.turns}])
    return Change(proposal.id, file, ["Look it over, then run `eval --accept` to add it to your baseline."])


def _as_case(proposal: CaseProposal) -> dict[str, Any]:
    """It holds the names of the files that were read, and none of their text."""
    files, tasks = {}, {}
    for number, read in enumerate(proposal.reads, 1):
        if read.file or Path(read.path).suffix:
            files[read.path] = "placeholder\n"
        elif read.path != ".":
            files[f"{read.path}/"] = ""
        tasks[f"read{number}"] = {"do": read.capability} | {k: v for k, v in read.arguments.items() if k != "offset"}
    # The case is about the first reads. What the plan has for the rest of the turn is not its concern.
    later = "web_search|web_extract|terminal|write_file|patch|memory|skill_manage|cronjob|send_message"
    return {"request": proposal.request, "files": files, "tasks": tasks | {"later": {"do": later, "optional": True}}}
