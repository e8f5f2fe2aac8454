"""`reflect`: proposes what past turns and runs teach. Only `--accept` and `--remove` change anything."""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ...evals.habits.acceptance import accept, accept_all
from ...evals.habits.generalising import MIN_EXAMPLES
from ...evals.habits.proposals import BAR, CountedRead, RecipeProposal
from ...evals.habits.recipe_store import remove
from ...evals.habits.reflection import Reflection, reflect
from ...evals.memories.acceptance import accept_lesson, accepted_lessons, remove_lesson
from ...evals.memories.proposals import propose_memories
from ...evals.replay.promotions import paying_promotions, promotion_lines
from ...evals.routines.proposals import Proposal, RoutineProposal
from ...evals.routines.study import proposals_of, study_jobs
from ...evals.spend.overview import overview
from ...execution.hermes.host import operator_host
from ...execution.receipts.entry import SCHEMA
from ...execution.routines.store import RoutineStore
from ...execution.storage.home import hermes_home
from ...planner.errors import PlannerError, Refusal
from ...planner.prefetch.recipes import Read, Recipe
from ...planner.records import Record
from ...policy.settings.flags import Flags
from ..routines import acceptance
from ..routines.text import routine_lines, step_lines
from ..setup import journal
from ..terminal.memory_text import memory_lines
from ..terminal.output import add_json_option, one_line, print_json
from ..terminal.person import operator, own_name
from ..terminal.plan_text import call_text
from ..terminal.progress import progress_bar

_Item = TypeVar("_Item")
_OF_JOBS, _REMEDIES = ("routine", "silence"), ("pause", "setting")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a state.db or an export (default: Hermes's state.db)")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--accept", metavar="ID", nargs="+", help="accept these proposals, or `all` that are safe")
    change.add_argument("--remove", metavar="ID", help="take back what was accepted")
    parser.add_argument("--details", action="store_true", help="show every proposal for a job in full")
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    # `--accept ID FILE` names the history last.
    if options.accept and len(options.accept) > 1 and not options.file and os.path.isfile(options.accept[-1]):
        options.file = options.accept.pop()
    home, file = hermes_home(), Path(options.file).expanduser() if options.file else None
    if options.remove is not None:
        return _tell(options, "removed", {options.remove: _remove(home, options.remove)})
    if options.accept == ["all"]:
        return _accept_all(options, home, file)
    if options.accept:
        return _tell(options, "accepted", _accept(home, file, options.accept))
    reflection, studies = _reflect(home, file), study_jobs(home, file)
    jobs = [proposal for proposal, _ in proposals_of(studies).values()]
    in_force = [routine for routine in RoutineStore(home).routines().values() if not routine.removed]
    covered = {item.job for item in jobs} | {routine.job for routine in in_force}
    others = [study.why_not() for study in studies if study.job.id not in covered]
    lessons, remembered = propose_memories(home, file), accepted_lessons(home)
    promotions = paying_promotions(home, operator_host(), file)
    if options.json:
        lists: dict[str, Sequence[Record]] = {"jobs": jobs, "accepted_jobs": in_force, "other_jobs": others}
        lists |= {"memories": lessons, "accepted_memories": remembered, "promotions": promotions}
        print_json(reflection.model_dump() | {key: [item.model_dump() for item in of] for key, of in lists.items()})
        return 0
    lines = [*_lines(reflection), *routine_lines(jobs, in_force, others, options.details)]
    lines += ["", *promotion_lines(promotions)] if promotions else []
    lines += memory_lines(lessons, remembered)
    if reflection.recipes or reflection.cases or jobs or lessons:
        lines += ["", "Nothing has changed. `reflect --accept ID` stores a proposal."]
    print("\n".join(map(one_line, lines)))
    return 0


def _reflect(home: Path, file: Path | None) -> Reflection:
    with progress_bar() as show:
        return reflect(home, operator_host(), file, show)


def _accept(home: Path, file: Path | None, ids: Sequence[str]) -> dict[str, tuple[Path, Sequence[str]]]:
    """For each id, the file that changed, and what else there is to say."""
    changed: dict[str, tuple[Path, Sequence[str]]] = {}
    if of_jobs := sorted({id for id in ids if id.partition("-")[0] in _OF_JOBS}):
        acceptance.require_flag(Flags(os.environ))
        offered = proposals_of(study_jobs(home, file))
        acceptance.accept(home, chosen := [_one(id, offered) for id in of_jobs], operator(), file)
        changed = {proposal.id: (RoutineStore(home).path, list(_writing_steps(proposal))) for proposal, _ in chosen}
    for id in (id for id in dict.fromkeys(ids) if id not in changed):
        if id.partition("-")[0] in _REMEDIES:
            made = journal.take_remedy(
                home, _one(id, {remedy.id: remedy for remedy in overview(home, studies=()).remedies})
            )
            when = [] if made.place == "job" else ["It applies to new conversations."]
            changed[id] = (
                home / ("cron/jobs.json" if made.place == "job" else "config.yaml"),
                [f"Done: {made.text(home)}", *when],
            )
        elif id.startswith("memory-"):
            lesson = _one(id, {lesson.id: lesson for lesson in propose_memories(home, file)})
            accept_lesson(home, lesson, operator())
            changed[id] = home / "memories" / lesson.file, ["Hermes reads it at the start of its next conversation."]
        else:
            changed[id] = accept(home, _reflect(home, file), id)
    return changed


def _writing_steps(proposal: Proposal) -> Iterator[str]:
    if isinstance(proposal, RoutineProposal) and proposal.might_write:
        yield f"{proposal.id} ({proposal.name}) now runs with nobody asked, in {proposal.directory}:"
        yield from (f"  {line}" for step in proposal.steps if step.effect != "read" for line in step_lines(step))


def _accept_all(options: argparse.Namespace, home: Path, file: Path | None) -> int:
    offered = proposals_of(study_jobs(home, file))
    routines = [pair for pair in offered.values() if isinstance(pair[0], RoutineProposal)]
    left = [f"{id} drops messages, so it is accepted only by its id" for id in offered if id.startswith("silence-")]
    try:
        acceptance.require_flag(Flags(os.environ))
    except Refusal as refusal:
        left, routines = [f"{proposal.id}: {refusal}" for proposal, _ in routines] + left, []
    acceptance.accept(home, routines, operator(), file)
    accepted = [proposal.id for proposal, _ in routines]
    notes = [line for proposal, _ in routines for line in _writing_steps(proposal)]
    reflection = _reflect(home, file)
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
    if kind in _OF_JOBS:
        acceptance.remove(home, id, operator())
        return RoutineStore(home).path, []
    if kind in _REMEDIES:
        remedy = _one(id, {taken.remedy.id: taken.remedy for taken in journal.taken_remedies(home)})
        with journal.one_at_a_time(home):
            return home / ("cron/jobs.json" if remedy.job else "config.yaml"), [
                line for _, line in journal.undo(home, id)
            ]
    if kind == "memory":
        lesson = _one(id, {lesson.id: lesson for lesson in accepted_lessons(home)})
        was_there = remove_lesson(home, lesson, operator())
        notes = [] if was_there else ["It had been reworded or removed since, so the memory was left as it is."]
        return home / "memories" / lesson.file, notes
    return remove(home, id), []


def _one(id: str, by_id: Mapping[str, _Item]) -> _Item:
    if id not in by_id:
        raise PlannerError(f"there is no {id!r}; `reflect` and `report` list what can be accepted and removed")
    return by_id[id]


def _tell(options: argparse.Namespace, change: str, changed: Mapping[str, tuple[Path, Sequence[str]]]) -> int:
    if options.json:
        id, (file, _) = next(iter(changed.items()))
        notes = [note for _, said in changed.values() for note in said]
        print_json(
            {"schema": SCHEMA, "id": id, "change": change, change: [*changed], "file": str(file), "notes": notes}
        )
    else:
        for id, (file, said) in changed.items():
            is_by_name = id.partition("-")[0] in (*_OF_JOBS, *_REMEDIES)
            verb = "remove" if own_name() == "/planner" else "reflect --remove"
            back = [f"`{own_name()} {verb} {id}` takes it back."] * (is_by_name and change == "accepted")
            print(
                "\n".join(
                    map(one_line, [f"{change.capitalize()} {id}{'.' if is_by_name else f': {file}'}", *said, *back])
                )
            )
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
