"""`run`: carry out a work order behind the write gate."""

import argparse
import os
import re

from ...execution.installed.host import install_trees, operator_host
from ...execution.layer import Layer
from ...execution.orders.installing import install_job, install_trigger, job_name, trigger_for
from ...execution.orders.triggers.store import WEBHOOK
from ...execution.receipts.entry import new_receipt_id
from ...execution.storage.home import hermes_home
from ...execution.write.queue import WriteQueue
from ...execution.write.records import HEADLINES, Order
from ...planner.errors import PlannerError, Refusal
from ...policy.settings.flags import Flags
from ..terminal.output import print_json, report
from ..terminal.person import tell
from ..terminal.quantities import parse_duration
from ..terminal.queue_text import SCHEMA, order_json, order_text
from .queue import tidied_orders

TIME_LIMIT = "15m"
MAX_CALLS = 30
MAX_TIME_LIMIT_S = 7 * 86_400
_CRON_FIELDS = re.compile(r"(?:[\d*,/-]+ +){4}[\d*,/-]+")
_NICKNAMES = {"hourly": "hour", "daily": "day", "weekly": "week"}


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
    parser.add_argument("--key", help="run only once for this key, however often it is started")
    parser.add_argument("--every", metavar="SCHEDULE", help="install it as a Hermes cron job: 6h, 1d or '0 9 * * 1'")
    parser.add_argument("--on", metavar="EVENT", help="start it when a file matches this glob, or on webhook:NAME")
    parser.add_argument("--notify", metavar="TARGET", help="send the result, or what is waiting, with `hermes send`")
    parser.add_argument("--resume", metavar="ORDER", help="go on with a decided order that could not be resumed")
    parser.add_argument("--job", help=argparse.SUPPRESS)  # In a script that an earlier release changed.


def run(options: argparse.Namespace) -> int:
    if not install_trees():
        raise PlannerError("an order needs Hermes; install hermes-planner into Hermes's own Python environment")
    if options.resume is not None:
        if options.request or options.dry_run or options.every or options.on or options.key or options.notify:
            raise PlannerError("--resume takes no request and no other option: an order keeps those that it was given")
        with tidied_orders() as orders:
            found = orders.queue.orders.find(options.resume)
            if not (order := orders.resume(found)):
                raise Refusal(f"order {found.id} {HEADLINES[found.state]}, and cannot be resumed now; see `queue`")
            return _show(orders.queue, order, options, is_repeat=False)
    if options.every is not None and options.on is not None:
        raise PlannerError("--every and --on each install the order; give one of them")
    every, flags = None if options.every is None else hermes_schedule(options.every), Flags(os.environ)
    if (asked := _order(options, flags)).dry_run and not options.dry_run:
        tell(f"This is a dry run: a real one needs {' and '.join(f'{name}=1' for name in flags.lacking('WRITE'))}.")
    if every:
        return _install_job(asked, every, flags, options.json)
    if options.on is not None:
        return _install_trigger(asked, options.on, options.json)
    with tidied_orders() as orders:
        if (order := orders.start(asked, flags.in_force())).id != asked.id:
            other = "" if order.request == asked.request else ", for a different request"
            tell(f"The key was already used by order {order.id}{other}, so nothing was started.")
        return _show(orders.queue, order, options, is_repeat=order.id != asked.id)


def _order(options: argparse.Namespace, flags: Flags) -> Order:
    request = " ".join(options.request).strip().encode(errors="replace").decode()
    time_limit_s = parse_duration(options.time_limit)
    if not request:
        raise PlannerError("give a request, in quotes")
    if not 0 < time_limit_s <= MAX_TIME_LIMIT_S or options.max_calls < 1:
        raise PlannerError("--time-limit must be above zero and at most 7d, and --max-calls 1 or more")
    # An unset shell variable would otherwise give every order the same key.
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


def _show(queue: WriteQueue, order: Order, options: argparse.Namespace, is_repeat: bool) -> int:
    if options.json:
        print_json({**order_json(queue, order), "repeated": is_repeat})
    else:
        print(order_text(queue, order))
    return int(not is_repeat and order.needs_attention)


def hermes_schedule(text: str) -> str:
    """A schedule as Hermes writes it. Hermes would take a bare "30m" to mean once, in half an hour."""
    written = text.strip().lower().removeprefix("every ").strip()
    if _CRON_FIELDS.fullmatch(written):
        return " ".join(written.split())
    written = _NICKNAMES.get(written.removeprefix("@"), written)
    try:
        minutes, rest = divmod(parse_duration(f"1 {written}" if written.isalpha() else written), 60)
    except PlannerError as error:
        raise PlannerError(f"{text!r} is not a schedule; give 30m, 6h, 1d, or cron's five fields") from error
    if rest or not minutes:
        raise PlannerError(f"{text!r} is not a schedule that Hermes keeps; give whole minutes")
    return f"every {minutes:.0f}m"


def _install_job(order: Order, every: str, flags: Flags, as_json: bool) -> int:
    name, job = job_name(order), None
    lines = [f"It would be installed as the Hermes cron job {name} ({every}). Nothing was changed."]
    if not order.dry_run:
        job = install_job(WriteQueue(hermes_home()), order, every, flags.in_force())
        lines = [f"Installed as Hermes cron job {job} ({every})."]
        lines.append(f"It fires while Hermes's gateway runs. Remove it with `hermes cron remove {job}`.")
    report(as_json, {"schema": SCHEMA, "job": job, "name": name, "schedule": every, "dry_run": order.dry_run}, *lines)
    return 0


def _install_trigger(order: Order, on: str, as_json: bool) -> int:
    trigger, id = trigger_for(hermes_home(), order, on), None
    lines = [f"It would be installed as a trigger on {trigger.on}. Nothing was changed."]
    if not order.dry_run:
        install_trigger(hermes_home(), trigger)
        id, route = trigger.id, trigger.on.removeprefix(WEBHOOK)
        lines = [f"Installed as trigger {id}, on {trigger.on}."]
        lines.append(f"Hermes's gateway serves it, as does `watch`. Remove it with `watch --remove {id}`.")
        if trigger.is_webhook:
            lines.append(
                f"If Hermes has no such route yet: hermes webhook subscribe {route} --prompt 'Answer [SILENT].'"
            )
    report(as_json, {"schema": SCHEMA, "id": id, "trigger": id, "on": trigger.on, "dry_run": order.dry_run}, *lines)
    return 0
