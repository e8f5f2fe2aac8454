"""`undo`: show, and take back, what approved work did to the files."""

import argparse
import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...execution.write.confinement.copies import Version
from ...execution.write.preview import diff_lines
from ...execution.write.queue import WriteQueue
from ...execution.write.targets import file_text, is_text
from ...execution.write.undo.journal import Journal
from ...execution.write.undo.plan import UndoPlan, apply_undo, find_undoable, latest_undoable, plan_undo
from ...execution.write.undo.restoring import Restoration
from ...planner.errors import PlannerError, Refusal
from ..terminal.output import many_lines, one_line, print_json, report
from ..terminal.person import operator, own_name
from ..terminal.quantities import duration
from ..terminal.queue_text import SCHEMA
from .queue import tidied_orders

MAX_LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", nargs="?", metavar="ID", help="an action, a workspace, an order or an undo; without it, list them"
    )
    parser.add_argument("--apply", action="store_true", help="restore the files")
    parser.add_argument(
        "--skip-changed", action="store_true", help="leave those changed since or in use; restore the rest"
    )


def run(options: argparse.Namespace) -> int:
    if options.apply and options.id is None:
        raise PlannerError("give the id of what to take back; `undo` lists them")
    with tidied_orders() as orders:
        return _list(orders.queue, options) if options.id is None else _undo(orders.queue, options)


def _list(queue: WriteQueue, options: argparse.Namespace) -> int:
    latest, lines = latest_undoable(queue, MAX_LISTED), []
    for action in latest:
        age, rest = duration(time.time() - action.created), ", and the rest of its work" if action.approval else ""
        lines.append(f"{action.id}  {age} ago  {one_line(action.preview.summary, 80)}{rest}")
    listed = [
        {"schema": SCHEMA, "id": each.id, "summary": each.preview.summary, "task": each.approval} for each in latest
    ]
    report(options.json, listed, *lines or ["There is nothing to take back."])
    return 0


def _undo(queue: WriteQueue, options: argparse.Namespace) -> int:
    undoable, receipt = find_undoable(queue, options.id), None
    if options.apply:
        found, receipt = apply_undo(queue, undoable.id, operator(), options.skip_changed)
    else:
        found = plan_undo(queue, undoable)
    left = sorted((file for file in found.files if file.is_left_alone), key=lambda file: not file.used_by)
    journal, named = Journal(queue), [file for file, _ in _summed_up(found.files) if not file.is_incidental]
    diffs = {} if options.apply else {file.path: _diff(file, journal) for file in named}
    if options.json:
        files = [
            {"path": f.path, "change": _verb(f), "changed_since": f.is_changed_since}
            | {"used_by": f.used_by, "diff": diffs.get(f.path)}
            for f in found.files
        ]
        result = {"id": undoable.id, "applied": bool(receipt), "receipt": receipt, "files": files}
        print_json({"schema": SCHEMA, **result, "irreversible": [each._asdict() for each in found.irreversible]})
    else:
        _print(undoable.id, found, diffs, is_applied=bool(receipt), is_preview=not options.apply)
        if receipt:
            print(f"What this replaced is kept. To get it back, run `{own_name()} undo {receipt} --apply`.")
    if options.apply and left and not options.skip_changed:
        if user := left[0].used_by:
            raise Refusal(f"nothing was restored: {left[0].path} is in use by {user}; stop that, and try again")
        more = f" and {len(left) - 1} more" if left[1:] else ""
        raise Refusal(f"nothing was restored: {left[0].path}{more} changed since; --skip-changed restores the rest")
    return int(options.apply and not found.files and bool(found.irreversible))


def _print(id: str, found: UndoPlan, diffs: dict[str, str], is_applied: bool, is_preview: bool) -> None:
    free = [file for file in found.files if not file.is_left_alone]
    if is_preview or is_applied:
        for file, inside in _summed_up([file for file in free if not file.is_incidental]):
            rest = f", with the {inside:,} files and folders in it" if inside else ""
            print(one_line(f"{_verb(file)}{'d' * is_applied} {file.path}{rest}"))
            for line in many_lines(diffs[file.path]).split("\n") if diffs.get(file.path) else ():
                print(f"  | {line}")
        if any("/.git/" in file.path for file in free):
            print(f"restore{'d' * is_applied} git's branches and staged changes")
    for file in (file for file in found.files if file.is_left_alone):
        why = f"in use by {file.used_by}" if file.used_by else "changed since"
        print(one_line(f"{why}, and left alone: {file.path}"))
    for each in found.irreversible:
        print(one_line(f"cannot take back all of {each.action} ({one_line(each.summary, 80)}): {each.reason}"))
    if not found.files:
        print("No file needs restoring.")
    elif is_preview:
        skip = " --skip-changed" if len(free) < len(found.files) else ""
        print(f"Nothing was changed. To restore these files, run `{own_name()} undo {id} --apply{skip}`.")


def _summed_up(files: list[Restoration]) -> Iterator[tuple[Restoration, int]]:
    """The files to name. A large folder that comes or goes whole is named once, with a count of what is in it."""
    inside = Counter(str(folder) for file in files for folder in Path(file.path).parents)
    large = {file.path for file in files if not (file.now and file.wanted) and inside[file.path] > MAX_LISTED}
    for file in files:
        if large.isdisjoint(map(str, Path(file.path).parents)):
            yield file, inside[file.path] * (file.path in large)


def _verb(file: Restoration) -> str:
    return "remove" if not file.wanted else "restore" if file.now else "recreate"


def _diff(file: Restoration, journal: Journal) -> str:
    """The diff from what is there now to what was saved. It is empty for anything but text."""

    def text(version: Version | None, place: Path | str) -> str | None:
        if version and (version.kind != "file" or not os.path.exists(place)):
            raise ValueError(place)
        return file_text(str(place)) if version else None

    try:
        now = text(file.now, file.path)
        wanted = text(file.wanted, journal.content(file.wanted) if file.wanted else "")
    except (ValueError, OSError):
        return ""
    return "\n".join(diff_lines(now, wanted)) if is_text(f"{now}{wanted}") else ""
