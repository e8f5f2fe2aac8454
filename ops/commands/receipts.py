"""`receipts`: list, show, verify, prune and export the receipts."""

import argparse
from itertools import islice

from ...execution.authority.state import load_changes
from ...execution.receipts.entry import ago
from ...execution.receipts.export import export
from ...execution.receipts.pruning import prune
from ...execution.receipts.receipt import Receipt
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder, hermes_home
from ...planner.errors import PlannerError
from ..terminal.output import add_command, one_line, print_json, report, table
from ..terminal.person import operator
from ..terminal.quantities import parse_duration
from ..terminal.receipt_text import receipt_text

LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=int, metavar="N", help=f"list the newest N (default: {LISTED}; all in JSON)")
    actions = parser.add_subparsers(metavar="ACTION", help="with none, list the newest")
    show = add_command(actions, "show", "all of one receipt; for a turn, the plan beside the agent's calls", run=_show)
    show.add_argument("id", nargs="?", metavar="ID", help="its id, or the start of it (default: the newest)")
    verify = add_command(actions, "verify", "check the hash chain and name the first altered row", run=_verify)
    verify.add_argument("--head", metavar="HASH", help="also check that a head noted earlier is still in the chain")
    prune = add_command(actions, "prune", "remove old receipts; the chain stays verifiable", run=_prune)
    prune.add_argument("--older-than", required=True, metavar="TIME", help="such as 90d")
    prune.add_argument("--dry-run", action="store_true", help="only count them")
    lines = add_command(actions, "export", "print JSON Lines, oldest first, for a log collector", run=_export)
    lines.add_argument("--after", metavar="ID", help="the id in the last line of the previous export")


def run(options: argparse.Namespace) -> int:
    if options.limit is not None and options.limit < 1:
        raise PlannerError("--limit must be 1 or more")
    receipts = list(islice(_store().newest_first(), options.limit or (None if options.json else LISTED)))
    if options.json:
        print_json([receipt.stored for receipt in receipts])
    elif not receipts:
        print("No receipts yet. Hermes leaves one for each turn once HERMES_PLANNER_SHADOW=1 is set.")
    else:
        print(table([("ID", "TIME (UTC)", "CAPABILITY", "DECISION", "OUTCOME", "ASKED"), *map(_row, receipts)]))
    return 0


def _store() -> ReceiptStore:
    return ReceiptStore(data_folder(hermes_home()))


def _row(receipt: Receipt) -> tuple[str, ...]:
    asked = one_line(receipt.asked or "(nothing in the user's own words)", 60)
    return receipt.id, receipt.time[:19], receipt.capability, receipt.decision, receipt.outcome, asked


def _show(options: argparse.Namespace) -> int:
    receipt = _store().find(options.id.lower()) if options.id else next(_store().newest_first(), None)
    if receipt is None:
        raise PlannerError("there are no receipts yet; set HERMES_PLANNER_SHADOW=1 and ask Hermes something")
    if options.json:
        print_json(receipt.stored)
    else:
        print(receipt_text(receipt))
    return 0


def _verify(options: argparse.Namespace) -> int:
    result = _store().verify(options.head and options.head.strip().lower())
    pruned = f" ({result.pruned} more were pruned)" if result.pruned else ""
    sound = f"is sound: {result.entries} entries{pruned}, head {result.head or 'none'}"
    subject = f"Row {result.row}" if result.row else "The chain"
    subject += f" (receipt {result.receipt})" if result.receipt else ""
    report(options.json, {"ok": not result.problem, **result._asdict()}, f"{subject} {result.problem or sound}.")
    return 1 if result.problem else 0


def _prune(options: argparse.Namespace) -> int:
    store, before = _store(), ago(parse_duration(options.older_than))
    lifted = [change.seq for change in load_changes(store.path.parent) if change.decision == "lifted"]
    asked = f"receipts prune --older-than {options.older_than}"
    pruned = prune(store, before, asked, operator(), options.dry_run, lifted)
    rows = [
        ("Would remove" if options.dry_run else "Removed", f"{pruned.removed:,} from before {before[:19]} UTC"),
        ("Kept", f"{pruned.kept_open:,} still open"),
        ("Kept", f"{pruned.kept_lasting:,} on which authority, a budget or the chain rests"),
    ]
    report(options.json, {"before": before, "dry_run": options.dry_run, **pruned._asdict()}, *table(rows).splitlines())
    return 0


def _export(options: argparse.Namespace) -> int:
    for line in export(_store(), options.after and options.after.strip().lower()):
        print(line)
    return 0
