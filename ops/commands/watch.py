"""`watch`: serve, list and remove the triggers that `run --on` installed."""

import argparse
import os
import threading
from pathlib import Path

from ...execution.orders.installing import remove_trigger
from ...execution.orders.orders import Orders
from ...execution.orders.triggers.health import trigger_states
from ...execution.orders.triggers.serving import due_moments, serve
from ...execution.storage.home import hermes_home
from ...execution.write.records import Order
from ...planner.errors import Refusal
from ...policy.settings.flags import Flags
from ..terminal import person
from ..terminal.output import one_line, print_json, report, table
from ..terminal.person import tell
from ..terminal.queue_text import SCHEMA, order_json, order_text

NONE = "There is no trigger. Install one with `run REQUEST --on 'inbox/*.pdf'`."


def configure(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--once", action="store_true", help="handle what is due, and exit")
    action.add_argument("--list", action="store_true", help="show the triggers")
    action.add_argument("--remove", metavar="ID", help="end a trigger; orders that it started go on")
    parser.add_argument("--patient", action="store_true", help=argparse.SUPPRESS)  # The gateway's `--once`.


def run(options: argparse.Namespace) -> int:
    home, flags = hermes_home(), Flags(os.environ)
    if options.list:
        return _list(home, options)
    if options.remove is not None:
        trigger = remove_trigger(home, options.remove)
        report(options.json, {"schema": SCHEMA, "removed": trigger.id}, f"Removed {trigger.id}.")
        return 0
    if lacking := flags.lacking("WRITE"):
        raise Refusal(f"starting orders needs {' and '.join(f'{name}=1' for name in lacking)}; events wait meanwhile")
    if options.once:
        started = _serve(home, flags, options)
        if not (started or options.json):
            print("Nothing is due." if trigger_states(home) else NONE)
        return int(any(order.needs_attention for order in started))
    tell("Watching. Ctrl-C stops.")
    for _ in due_moments(home, threading.Event()):
        if any(order.state == "interrupted" for order in _serve(home, flags, options)):
            return 130
    return 0


def _serve(home: Path, flags: Flags, options: argparse.Namespace) -> list[Order]:
    orders, started = Orders(home, person), []
    for order in serve(orders, flags, is_patient=options.patient or not options.once):
        started.append(order)
        if not options.json:
            print(order_text(orders.queue, order), flush=True)
        if order.state == "interrupted":
            break
    if options.json and (started or options.once):
        print_json({"schema": SCHEMA, "orders": [order_json(orders.queue, order) for order in started]})
    return started


def _list(home: Path, options: argparse.Namespace) -> int:
    states = trigger_states(home)
    if options.json:
        print_json([state.model_dump() for state in states])
        return 0
    rows = [(state.id, state.on, state.orders, state.waiting, one_line(state.request, 60)) for state in states]
    print(table([("ID", "ON", "ORDERS", "WAITING", "REQUEST"), *rows]) if rows else NONE)
    for state in states:
        for problem in state.problems:
            print(one_line(f"! {state.id}: {problem}"))
    return 0
