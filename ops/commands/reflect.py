"""`reflect`: proposes what past turns and runs teach. Only `--accept` and `--remove` change anything."""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar, get_args

from ...evals.habits.acceptance import accept, accept_all
from ...evals.habits.generalising import MIN_EXAMPLES
from ...evals.habits.proposals import BAR, CountedRead, RecipeProposal
from ...evals.habits.recipe_store import remove
from ...evals.habits.reflection import Reflection, reflect
from ...evals.jobs.study import propose_job_changes
from ...evals.memories.acceptance import accept_lesson, accepted_lessons, remove_lesson
from ...evals.memories.proposals import propose_memories
from ...execution.hermes.host import operator_host
from ...execution.jobs.job import model_jobs
from ...execution.jobs.records import ChangeKind
from ...execution.receipts.entry import SCHEMA
from ...execution.storage.home import hermes_home
from ...planner.errors import PlannerError, Refusal
from ...planner.prefetch.recipes import Read, Recipe
from ...planner.records import Record
from ...policy.settings.flags import Flags
from ..jobs import changes, offers
from ..jobs.health import accepted_changes
from ..terminal.memory_text import memory_lines
from ..terminal.output import add_json_option, one_line, print_json
from ..terminal.person import operator
from ..terminal.plan_text import call_text
from ..terminal.progress import progress_bar

_Item = TypeVar("_Item")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a state.db or an export (default: Hermes's state.db)")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--accept", metavar="ID", help="accept a proposal, or `all` that need no reading first")
    change.add_argument("--remove", metavar="ID", help="take back what was accepted")
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    home, file = hermes_home(), Path(options.file).expanduser() if options.file else None
    if options.remove is not None:
        return _tell(options, "removed", options.remove, *_remove(home, options.remove))
    if options.accept == "all":
        return _accept_all(options, home, file)
    if options.accept is not None:
        return _tell(options, "accepted", options.accept, *_accept(home, file, options.accept))
    reflection = _reflect(home, file)
    jobs = [offers.offer_of(home, proposal) for proposal in propose_job_changes(home, file)]
    changed, lessons, remembered = list(accepted_changes(home)), propose_memories(home, file), accepted_lessons(home)
    if options.json:
        lists: dict[str, Sequence[Record]]
        lists = {"jobs": jobs, "accepted_jobs": changed, "memories": lessons, "accepted_memories": remembered}
        print_json(reflection.model_dump() | {key: [item.model_dump() for item in of] for key, of in lists.items()})
        return 0
    lines = [*_lines(reflection), *offers.offer_lines(jobs, changed, bool(model_jobs(home)))]
    lines += memory_lines(lessons, remembered)
    if reflection.recipes or reflection.cases or jobs or lessons:
        lines += ["", "Nothing has changed. `reflect --accept ID` stores a proposal."]
    print("\n".join(map(one_line, lines)))
    return 0


def _reflect(home: Path, file: Path | None) -> Reflection:
    with progress_bar() as show:
        return reflect(home, operator_host(), file, show)


def _accept(home: Path, file: Path | None, id: str) -> tuple[Path, Sequence[str]]:
    """The file that changed, and what else there is to say."""
    kind = id.partition("-")[0]
    if kind in get_args(ChangeKind):
        changes.accept(
            home, _one(id, {job.change.id: job for job in propose_job_changes(home, file)}), Flags(os.environ)
        )
        return home / "cron" / "jobs.json", []
    if kind == "memory":
        lesson = _one(id, {lesson.id: lesson for lesson in propose_memories(home, file)})
        accept_lesson(home, lesson, operator())
        return home / "memories" / lesson.file, ["Hermes reads it at the start of its next conversation."]
    return accept(home, _reflect(home, file), id)


def _accept_all(options: argparse.Namespace, home: Path, file: Path | None) -> int:
    accepted, left = offers.accept_all(home, propose_job_changes(home, file), Flags(os.environ))
    reflection, notes = _reflect(home, file), list[str]()
    for id, outcome in accept_all(home, reflection).items():
        if isinstance(outcome, Refusal):
            left.append(str(outcome))
        else:
            accepted.append(id)
            notes += [note for note in outcome.notes[1:] if note not in notes]
    left += [f"{r.id} has a precision below {BAR}" for r in reflection.recipes if not r.clears_the_bar]
    if options.json:
        print_json({"schema": SCHEMA, "id": "all", "change": "accepted", "accepted": accepted, "notes": left + notes})
    else:
        lines = [f"Accepted {', '.join(accepted) or 'nothing'}.", *(f"Left: {note}" for note in left), *notes]
        print("\n".join(map(one_line, lines)))
    return 0


def _remove(home: Path, id: str) -> tuple[Path, Sequence[str]]:
    kind = id.partition("-")[0]
    if kind in get_args(ChangeKind):
        others = [change.id for change in changes.remove(home, id) if change.id != id]
        return home / "cron" / "jobs.json", [f"{other} depends on it, and went too" for other in others]
    if kind == "memory":
        lesson = _one(id, {lesson.id: lesson for lesson in accepted_lessons(home)})
        was_there = remove_lesson(home, lesson, operator())
        notes = [] if was_there else ["It had been reworded or removed since, so the memory was left as it is."]
        return home / "memories" / lesson.file, notes
    return remove(home, id), []


def _one(id: str, by_id: Mapping[str, _Item]) -> _Item:
    if id not in by_id:
        raise PlannerError(f"there is no {id!r}; `reflect` lists what can be accepted and removed")
    return by_id[id]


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
        yield f"No recipe to propose. It takes {MIN_EXAMPLES} like requests, led by the same unplanned reads."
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
