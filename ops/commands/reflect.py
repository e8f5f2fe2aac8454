"""`reflect`: proposes what past turns and runs teach. Only `--accept` and `--remove` change anything."""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...evals.habits.acceptance import accept
from ...evals.habits.habits import MIN_EXAMPLES
from ...evals.habits.proposals import CountedRead, RecipeProposal
from ...evals.habits.recipe_store import remove
from ...evals.habits.reflection import Reflection, reflect
from ...evals.jobs.study import propose_job_changes
from ...execution.hermes.host import operator_host
from ...execution.jobs.job import model_jobs
from ...execution.receipts.entry import SCHEMA
from ...execution.storage.home import hermes_home
from ...planner.prefetch.recipes import Read, Recipe
from ...policy.settings.flags import Flags
from ..jobs import changes, offers
from ..jobs.health import accepted_changes
from ..terminal.output import add_json_option, one_line, print_json
from ..terminal.plan_text import call_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a state.db or an export (default: Hermes's state.db)")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--accept", metavar="ID", help="store a proposal; a recipe must pass the golden suite")
    change.add_argument("--remove", metavar="ID", help="take back what was accepted")
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    home, file = hermes_home(), Path(options.file).expanduser() if options.file else None
    if options.remove is not None and (changed := changes.find(home, options.remove)):
        gone = changes.remove(home, changed.job, options.remove)
        notes = [f"{change.id} rested on it, and went too" for change in gone if change.id != options.remove]
        return _tell(options, "removed", options.remove, home / "cron" / "jobs.json", notes)
    if options.remove is not None:
        return _tell(options, "removed", options.remove, remove(home, options.remove), [])
    jobs = propose_job_changes(home, file)
    if chosen := [proposal for proposal in jobs if proposal.change.id == options.accept]:
        changes.accept(home, chosen[0], Flags(os.environ))
        return _tell(options, "accepted", options.accept, home / "cron" / "jobs.json", [])
    reflection = reflect(home, operator_host(), file)
    if options.accept is not None:
        return _tell(options, "accepted", options.accept, *accept(home, reflection, options.accept))
    offered, made = [offers.offer_of(home, proposal) for proposal in jobs], list(accepted_changes(home))
    if options.json:
        of_jobs = {"jobs": [job.model_dump() for job in offered], "accepted_jobs": [job.model_dump() for job in made]}
        print_json(reflection.model_dump() | of_jobs)
    else:
        lines = [*_lines(reflection), *offers.offer_lines(offered, made, bool(model_jobs(home)))]
        if reflection.recipes or reflection.cases or offered:
            lines += ["", "Nothing has changed. `reflect --accept ID` stores a proposal."]
        print("\n".join(map(one_line, lines)))
    return 0


def _tell(options: argparse.Namespace, change: str, id: str, file: Path, notes: Sequence[str]) -> int:
    if options.json:
        print_json({"schema": SCHEMA, "id": id, "change": change, "file": str(file), "notes": notes})
    else:
        print("\n".join(map(one_line, [f"{change.capitalize()} {id}: {file}", *notes])))
    return 0


def _lines(report: Reflection) -> Iterator[str]:
    damage = f" Damaged rows skipped: {report.damaged_rows:,}." if report.damaged_rows else ""
    yield f"Turns looked at, in the receipts and the history: {report.turns:,}.{damage}"
    yield ""
    if report.recipes:
        yield "Proposed recipes"
    else:
        yield f"No recipe to propose. It takes {MIN_EXAMPLES} turns of one request, led by the same unplanned reads."
    for recipe in report.recipes:
        yield from _recipe_lines(recipe)
        yield (
            f"    support: {recipe.support} of {recipe.turns} turns; precision on turns it was not learned from: "
            f"{recipe.precision:.2f} ({recipe.confirmed} of {recipe.predicted} reads)"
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
    yield f"    in {recipe.cwd or 'any directory, as the record names none'}"
    for read in recipe.reads:
        yield f"    {_read_text(read)}" + (f"  ({read.turns} turns)" if isinstance(read, CountedRead) else "")


def _read_text(read: Read) -> str:
    return call_text(read.capability, read.arguments, width=400)
