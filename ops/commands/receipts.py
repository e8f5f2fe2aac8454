"""`receipts`: list, show and verify the record."""

import argparse
from itertools import islice

from ...execution.home import data_folder, hermes_home
from ...execution.receipts.store import Receipt, ReceiptStore
from ...planner.errors import PlannerError
from ..drawing import call_text, draw_graph
from ..output import add_json_option, one_line, print_json, table

LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)
    parser.add_argument("--limit", type=int, metavar="N", help=f"list the newest N (default: {LISTED}; all in JSON)")
    parser.set_defaults(action=_list)
    actions = parser.add_subparsers(metavar="ACTION")
    show = actions.add_parser("show", help="one receipt: the plan beside the agent's actual calls")
    show.add_argument("id", nargs="?", metavar="ID", help="its id, or the start of it (default: the newest)")
    verify = actions.add_parser("verify", help="check the hash chain and name the first altered row")
    for action, function in ((show, _show), (verify, _verify)):
        action.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
        action.set_defaults(action=function)


def run(options: argparse.Namespace) -> int:
    return int(options.action(ReceiptStore(data_folder(hermes_home())), options))


def _list(store: ReceiptStore, options: argparse.Namespace) -> int:
    if options.limit is not None and options.limit < 1:
        raise PlannerError("--limit must be 1 or more")
    receipts = list(islice(store.newest_first(), options.limit or (None if options.json else LISTED)))
    if options.json:
        print_json(receipts)
    elif not receipts:
        print("No receipts yet. Hermes leaves one for each turn once HERMES_PLANNER_SHADOW=1 is set.")
    else:
        rows = [
            (r["id"], r["time"][:19], r["capability"], r["decision"], r["outcome"], one_line(r["asked"], 60))
            for r in receipts
        ]
        print(table([("ID", "TIME (UTC)", "CAPABILITY", "DECISION", "OUTCOME", "ASKED"), *rows]))
    return 0


def _show(store: ReceiptStore, options: argparse.Namespace) -> int:
    receipt = store.find(options.id.lower()) if options.id else next(store.newest_first(), None)
    if receipt is None:
        raise PlannerError("there are no receipts yet; set HERMES_PLANNER_SHADOW=1 and ask Hermes something")
    if options.json:
        print_json(receipt)
        return 0
    fields = ("id", "time", "actor", "capability", "asked", "platform", "session", "cwd", "rung", "decision", "reason")
    print(table((name, receipt[name]) for name in (*fields, "outcome") if receipt.get(name)))
    if receipt["capability"] == "turn":
        print(_turn_details(receipt))
    else:
        print("\nEvidence\n" + table(([piece] for piece in receipt["evidence"]), "  "))
    return 0


def _turn_details(receipt: Receipt) -> str:
    parts = [f"\nPlan\n{draw_graph(receipt['plan']) if receipt.get('plan') else '  (none was made)'}"]
    if "calls" not in receipt:
        return f"{parts[0]}\n\nThe turn's end was never reported, so its calls are unknown."
    calls = [(f"call {c['round']}", call_text(c["tool"], c["arguments"]), c["status"]) for c in receipt["calls"]]
    parts.append(f"Actual calls\n{table(calls, '  ') or '  (none)'}")
    figures = {name: receipt[name] for name in ("model_calls", "briefing_chars", "held_ms")}
    scored = ("precision", "recall", "avoidable_calls", "briefed", "read_again")
    figures |= {name: receipt["scores"][name] for name in scored if receipt["scores"]}
    rows = [(name.replace("_", " "), "n/a" if value is None else value) for name, value in figures.items()]
    return "\n\n".join([*parts, f"Scores\n{table(rows, '  ')}"])


def _verify(store: ReceiptStore, options: argparse.Namespace) -> int:
    result = store.verify()
    if options.json:
        print_json({"ok": not result.problem, **result._asdict()})
    elif result.problem:
        receipt = f" (receipt {one_line(result.receipt)})" if result.receipt else ""
        print(f"Row {result.row}{receipt} {result.problem}. The {result.entries} rows before it are sound.")
    else:
        print(f"The chain is sound: {result.entries} entries, head {result.head or 'none'}.")
    return 1 if result.problem else 0
