"""`run`: carry out a work order behind the write gate."""

import argparse
import os
from pathlib import Path

from ...execution.installed.host import install_trees, operator_host
from ...execution.layer import Layer
from ...execution.receipts.entry import new_receipt_id
from ...execution.storage.home import hermes_home
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Order
from ...planner.errors import PlannerError, Refusal
from ...policy.settings.flags import Flags
from ..orders import orders, schedule, showing
from ..terminal.output import add_json_option, one_line, print_json
from ..terminal.person import tell
from ..terminal.quantities import parse_duration
from ..triggers import installing
from ..triggers.store import WEBHOOK

TIME_LIMIT = "15m"
MAX_CALLS = 30
MAX_TIME_LIMIT_S = 7 * 86_400


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", nargs="*", metavar="REQUEST", help="what you would ask the agent")
    parser.add_argument("--cwd", default=".", metavar="DIR", help="where it works (default: this directory)")
    parser.add_argument("--dry-run", action="store_true", help="show what would change; change and queue nothing")
    parser.add_argument(
        "--time-limit", default=TIME_LIMIT, metavar="TIME", help=f"stop it after this long (default: {TIME_LIMIT})"
    )
    parser.add_argument(
        "--max-calls", type=int, default=MAX_CALLS, metavar="N", help=f"the most model calls (default: {MAX_CALLS})"
    )
    parser.add_argument("--key", help="run only once for this key, however often it is triggered")
    parser.add_argument("--every", metavar="SCHEDULE", help="install it as a Hermes cron job: 6h, 1d or '0 9 * * 1'")
    parser.add_argument("--on", metavar="EVENT", help="start it when a file matches this glob, or on webhook:NAME")
    parser.add_argument("--notify", metavar="TARGET", help="send the result, or what is waiting, with `hermes send`")
    parser.add_argument("--resume", metavar="ORDER", help="go on with a decided order that could not be resumed")
    parser.add_argument("--job", help=argparse.SUPPRESS)  # In a script that an earlier release changed.
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    if not install_trees():
        raise PlannerError("an order needs Hermes; install hermes-planner into Hermes's own Python environment")
    queue, flags = WriteQueue(hermes_home()), Flags(os.environ)
    if options.resume is not None:
        return _resume(queue, options)
    if options.every is not None and options.on is not None:
        raise PlannerError("--every and --on each install the order; give one of them")
    every = None if options.every is None else schedule.hermes_schedule(options.every)
    asked = _order(options, flags)
    if asked.dry_run and not options.dry_run:
        lacking = " and ".join(f"{variable}=1" for variable in flags.lacking("WRITE"))
        tell(f"This is a dry run: a real one needs {lacking}.")
    if every:
        return _install(queue, asked, every, flags, options)
    if options.on is not None:
        return _install_trigger(queue.home, asked, options)
    orders.tidy(queue)
    order = orders.start(queue, asked, flags.in_force())
    if order.id != asked.id:
        other = "" if order.request == asked.request else ", for a different request"
        tell(f"The key was already used by order {order.id}{other}, so nothing was started.")
    return _show(queue, order, options, is_repeat=order.id != asked.id)


def _order(options: argparse.Namespace, flags: Flags) -> Order:
    request = " ".join(options.request).strip().encode(errors="replace").decode()
    time_limit_s = parse_duration(options.time_limit)
    if not request:
        raise PlannerError("give a request, in quotes")
    if not 0 < time_limit_s <= MAX_TIME_LIMIT_S or options.max_calls < 1:
        raise PlannerError("--time-limit must be above zero and at most 7d, and --max-calls 1 or more")
    # An unset shell variable would otherwise make every trigger the same one.
    if any(value is not None and not value.strip() for value in (options.key, options.notify)):
        raise PlannerError("--key and --notify cannot be empty")
    with Layer(flags=()) as layer:
        tasks = layer.plan(request, cwd=options.cwd, host=operator_host)["tasks"]
    return Order(
        id=new_receipt_id(),
        request=request,
        cwd=os.path.realpath(os.path.expanduser(options.cwd)),
        dry_run=options.dry_run or not flags.on("WRITE"),
        key=options.key,
        notify=options.notify,
        tasks=tasks,
        time_limit_s=time_limit_s,
        max_calls=options.max_calls,
    )


def _install(queue: WriteQueue, order: Order, every: str, flags: Flags, options: argparse.Namespace) -> int:
    job = schedule.install(queue, order, every, flags.in_force())
    if options.json:
        print_json({"schema": showing.SCHEMA, **job._asdict()})
    elif order.dry_run:
        print(f"It would be installed as the Hermes cron job {job.name} ({every}). Nothing was changed.")
    else:
        print(f"Installed as Hermes cron job {job.job} ({every}).")
        print(f"It fires while Hermes's gateway runs. Remove it with `hermes cron remove {job.job}`.")
    return 0


def _install_trigger(home: Path, order: Order, options: argparse.Namespace) -> int:
    trigger = installing.trigger_for(home, order, options.on)
    if not order.dry_run:
        installing.install(home, trigger)
    if options.json:
        id = None if order.dry_run else trigger.id
        print_json({"schema": showing.SCHEMA, "id": id, "trigger": id, "on": trigger.on, "dry_run": order.dry_run})
    elif order.dry_run:
        print(one_line(f"It would be installed as a trigger on {trigger.on}. Nothing was changed."))
    else:
        print(one_line(f"Installed as trigger {trigger.id}, on {trigger.on}."))
        print(f"Hermes's gateway serves it, as does `watch`. Remove it with `watch --remove {trigger.id}`.")
        if trigger.is_webhook:
            route = trigger.on.removeprefix(WEBHOOK)
            print(f"If Hermes has no such route yet: hermes webhook subscribe {route} --prompt 'Answer [SILENT].'")
    return 0


def _resume(queue: WriteQueue, options: argparse.Namespace) -> int:
    if options.request or options.dry_run or options.every or options.on or options.key or options.notify:
        raise PlannerError("--resume takes no request and no other option: an order keeps those that it was given")
    orders.tidy(queue)
    found = queue.orders.find(options.resume)
    if not (order := orders.resume(queue, found.id)):
        raise Refusal(f"order {found.id} {showing.HEADLINES[found.state]}, and cannot be resumed now; see `queue`")
    return _show(queue, order, options)


def _show(queue: WriteQueue, order: Order, options: argparse.Namespace, is_repeat: bool = False) -> int:
    orders.tell_problems(queue)
    actions = queue.actions_of(order.id)
    if options.json:
        print_json({**showing.order_json(order, actions), "repeated": is_repeat})
    else:
        print(showing.order_text(order, actions))
    return int(not is_repeat and orders.has_failed(order))
