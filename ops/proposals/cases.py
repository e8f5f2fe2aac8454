"""Golden cases as proposals, and the run of the golden suite that a habit must pass."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tomli_w

from ...evals.golden.baseline import HARMLESS, Status
from ...evals.golden.cases import Case
from ...evals.golden.runner import run_cases
from ...evals.golden.scoring import score
from ...evals.golden.suite import Suite, SuiteReport, operators_suite, run_suite
from ...evals.habits.grouping import RecipeProposal
from ...evals.habits.reflection import CaseProposal, case_file, stays_inside
from ...execution.evidence.situation import Situation
from ...execution.plugins.hookspecs import EvidenceSource, hookimpl
from ...execution.plugins.recipes import with_recipes
from ...execution.receipts.store import recorded
from ...execution.storage.home import data_folder
from ...execution.storage.text_files import replace_file
from ...execution.storage.toml_files import load_settings
from ...planner.evidence import Evidence
from ...planner.prefetch.recipes import FACT, Recipe
from .kind import Change


class Check(NamedTuple):
    objections: str
    """The shipped cases that fail with a recipe."""
    advice: str
    """Likewise, the operator's own."""
    cases: int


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


def checked(home: Path, proposals: Sequence[RecipeProposal], suite: Suite) -> Iterator[tuple[RecipeProposal, Check]]:
    """Runs the suite with the recipes: once for all, and again only to find which of them fail it."""
    if not proposals:
        return
    recipes = _EverywhereRecipes(proposal.recipe for proposal in proposals)
    run = partial(run_suite, [recipes], unconfined=load_settings(data_folder(home)).allow_unconfined_reads)
    own, shipped = run(suite=operators_suite(home)), run(suite=suite)
    # To mend a known failure is no fault in a recipe, and the operator's cases need not have a baseline yet.
    advice = _cases_other_than(own, *HARMLESS, "fixed", "new", "edited", "removed")
    check = Check(_cases_other_than(shipped, *HARMLESS, "fixed"), advice, len(shipped.results))
    suspects = [proposal for proposal in proposals if check.objections and proposal.id in recipes.applied]
    if not suspects or len(proposals) == 1:
        yield from ((proposal, check) for proposal in proposals)
        return
    for group in ([proposal for proposal in proposals if proposal not in suspects], *([one] for one in suspects)):
        yield from checked(home, group, suite)


def accept_case(home: Path, proposal: CaseProposal) -> Change:
    """Stores a case. It holds the names of the files that were read, and none of their text."""
    files, tasks = {}, {}
    for number, read in enumerate(proposal.reads, 1):
        if read.tool == "read_file" or Path(read.path).suffix:
            files[read.path] = "placeholder\n"
        elif read.path != ".":
            files[f"{read.path}/"] = ""
        tasks[f"read{number}"] = {"do": read.tool, **read.arguments}
    # The case is about the first reads. What the plan has for the rest of the turn is not its concern.
    later = "web_search|web_extract|terminal|write_file|patch|memory|skill_manage|cronjob|send_message"
    written = {"request": proposal.request, "files": files, "tasks": tasks | {"later": {"do": later, "optional": True}}}
    id, case, settings = proposal.id, Case.model_validate(written), load_settings(data_folder(home))
    (result,) = [score(case, run) for _, run in run_cases({id: case}, (), settings.allow_unconfined_reads)]
    if not result.passed:
        written["known_failure"] = "the planner missed this in a real conversation"
    about = {"asked": f"reflect --accept {id}", "evidence": [{"source": "reflection", "turns": proposal.turns}]}
    with recorded(home, capability="golden_case", decision="accept", reason="the case can be run", **about):
        operators_suite(home).cases.mkdir(mode=0o700, exist_ok=True)
        note = "# Proposed by `reflect`. The tasks are what the agent did; correct them where it was wrong.\n"
        file = replace_file(case_file(home, id), note + tomli_w.dumps({"version": 1, "cases": {id: written}}))
    return Change(id, file, ["Look it over, then run `eval --accept` to add it to your baseline."])


def _cases_other_than(report: SuiteReport, *statuses: Status) -> str:
    named = [f"{case.name} ({case.status})" for case in report.cases if case.status not in statuses]
    first, more = ", ".join(named[:3]), len(named[3:])
    return f"{first} and {more} more" if more else first
