"""`reflect`: proposes what past turns and runs teach. Only `--accept` and `--remove` change anything."""

import argparse
import os
from collections.abc import Iterable, Sequence
from itertools import dropwhile
from operator import not_
from pathlib import Path

from ...evals.replay.promotions import paying_promotions, promotion_lines
from ...execution.installed.host import operator_host
from ...execution.receipts.entry import SCHEMA
from ...execution.storage.home import hermes_home
from ...planner.errors import Refusal
from ..proposals.habits import Habits
from ..proposals.kind import Change, Kind, Listing
from ..proposals.memories import Memories
from ..proposals.remedies import Remedies
from ..proposals.routines import Routines
from ..terminal.output import one_line, print_json
from ..terminal.person import own_name


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a state.db or an export (default: Hermes's state.db)")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--accept", metavar="ID", nargs="+", help="accept these proposals, or `all` that are safe")
    change.add_argument("--remove", metavar="ID", help="take back what was accepted")
    parser.add_argument("--details", action="store_true", help="show every proposal for a job in full")


def run(options: argparse.Namespace) -> int:
    # `--accept ID FILE` names the history last.
    if options.accept and len(options.accept) > 1 and not options.file and os.path.isfile(options.accept[-1]):
        options.file = options.accept.pop()
    home, file = hermes_home(), Path(options.file).expanduser() if options.file else None
    habits = Habits(home, file)
    kinds = (Routines(home, file), Remedies(home, file), habits, Memories(home, file, habit_for=habits.habit_for))

    def kind_of(id: str) -> Kind:
        return next((kind for kind in kinds if id.startswith(kind.prefixes)), habits)

    if options.remove is not None:
        kind = kind_of(options.remove)
        _tell(options, "removed", [(kind, kind.remove(options.remove))])
    elif options.accept == ["all"]:
        _tell_of_all(options, [outcome for kind in kinds for outcome in kind.accept_safe()])
    elif options.accept:
        chosen = [(kind, [id for id in dict.fromkeys(options.accept) if kind_of(id) is kind]) for kind in kinds]
        _tell(options, "accepted", ((kind, change) for kind, ids in chosen if ids for change in kind.accept(ids)))
    else:
        paying = paying_promotions(home, operator_host(), file)
        promotions = Listing(["", *promotion_lines(paying)] if paying else [], {"promotions": paying})
        _list(options, [*(kind.listing(options.details) for kind in kinds), promotions])
    return 0


def _list(options: argparse.Namespace, listings: Sequence[Listing]) -> None:
    if options.json:
        print_json({key: value for listing in listings for key, value in listing.data.items()})
        return
    lines = [line for listing in listings for line in listing.lines]
    if any(listing.proposes for listing in listings):
        lines += [
            "",
            "Nothing has changed. `reflect --accept ID` takes one proposal, and `--accept all` takes the safe ones.",
        ]
    _print(dropwhile(not_, lines))


def _tell(options: argparse.Namespace, done: str, changes: Iterable[tuple[Kind, Change]]) -> None:
    """Prints each change as it is made, so that an error at a later id hides none."""
    if options.json:
        made = [change for _, change in changes]
        told = {done: [change.id for change in made], "notes": [note for change in made for note in change.notes]}
        print_json({"schema": SCHEMA, "id": made[0].id, "change": done, "file": str(made[0].file), **told})
        return
    for kind, (id, file, notes) in changes:
        _print([f"{done.capitalize()} {id}{f': {file}' if kind.edits_a_file else '.'}", *notes])
        if done == "accepted" and not kind.edits_a_file:
            verb = "remove" if own_name() == "/planner" else "reflect --remove"
            _print([f"`{own_name()} {verb} {id}` takes it back."])


def _tell_of_all(options: argparse.Namespace, outcomes: Sequence[Change | Refusal]) -> None:
    changes = [outcome for outcome in outcomes if isinstance(outcome, Change)]
    left = [str(outcome) for outcome in outcomes if isinstance(outcome, Refusal)]
    ids = [change.id for change in changes]
    # Several habits may come with the same advice.
    notes = [note for said in dict.fromkeys(tuple(change.notes) for change in changes) for note in said]
    if options.json:
        print_json({"schema": SCHEMA, "id": "all", "change": "accepted", "accepted": ids, "notes": left + notes})
    else:
        _print([f"Accepted {', '.join(ids) or 'nothing'}.", *(f"Left: {note}" for note in left), *notes])


def _print(lines: Iterable[str]) -> None:
    print("\n".join(map(one_line, lines)))
