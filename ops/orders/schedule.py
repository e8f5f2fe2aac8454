"""`--every`: an order as a script-only job in Hermes's own scheduler."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...execution.installed.hermes_command import hermes_command
from ...execution.installed.script_jobs import create_job, jobs_of, remove_job
from ...execution.receipts.entry import ReceiptEntry, new_receipt_id
from ...execution.write.entries import order_opening
from ...execution.write.queue import WriteQueue
from ...execution.write.records import Order
from ...planner.errors import PlannerError
from ...policy.settings.flags import PREFIX
from ..terminal.person import operator
from ..terminal.quantities import parse_duration

# Hermes ends a script after an hour, and a delivery must still fit in.
MAX_TIME_LIMIT_S = 55 * 60
_CRON_FIELDS = re.compile(r"(?:[\d*,/-]+ +){4}[\d*,/-]+")
_NICKNAMES = {"hourly": "hour", "daily": "day", "weekly": "week"}


class ScheduledOrder(NamedTuple):
    job: str | None
    """Hermes's id of the cron job. A dry run has none."""
    name: str
    schedule: str
    dry_run: bool


def hermes_schedule(text: str) -> str:
    """Hermes would take a bare "30m" to mean once, in half an hour."""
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


def install(queue: WriteQueue, order: Order, schedule: str, flags: Sequence[str]) -> ScheduledOrder:
    """The key, or else the request and its directory, names the job. Installing it again replaces it."""
    if order.time_limit_s > MAX_TIME_LIMIT_S:
        raise PlannerError("Hermes ends a cron job's script after an hour; give a --time-limit of at most 55m")
    identity = json.dumps(order.key or [order.request, order.cwd])
    name = f"planner-order-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"
    if order.dry_run:
        return ScheduledOrder(None, name, schedule, dry_run=True)
    opening = order_opening(order, operator(), flags).body | {"capability": "schedule", "schedule": schedule}
    with queue.receipts.around(ReceiptEntry(receipt=new_receipt_id(), phase="open", body=opening), "done") as closing:
        closing["job"] = _create(queue.home, name, order, schedule, flags)
    return ScheduledOrder(closing["job"], name, schedule, dry_run=False)


def _create(home: Path, name: str, order: Order, schedule: str, flags: Sequence[str]) -> str:
    script = home / "scripts" / f"{name}.sh"
    earlier = jobs_of(script)
    script.parent.mkdir(exist_ok=True)
    script.touch(mode=0o700)
    try:
        created = create_job(script, schedule)
    except PlannerError:
        if not earlier:
            script.unlink()
        raise
    script.write_bytes(os.fsencode(_script(home, order, flags)))
    for job in earlier:
        remove_job(script, job)
    return created.id


def _script(home: Path, order: Order, flags: Sequence[str]) -> str:
    """It goes through `hermes`, whose `.env` overrides these flags: turning WRITE off there makes it a dry run."""
    options = [f"--cwd={order.cwd}", f"--time-limit={order.time_limit_s:f}s", f"--max-calls={order.max_calls}"]
    if order.notify:
        options.append(f"--notify={order.notify}")
    # The space keeps a request that starts with a dash from being read as an option.
    command = [*hermes_command(home), "planner", "run", *options, f" {order.request}"]
    exports = [f"HERMES_HOME={home}", *(f"{PREFIX}{flag}=1" for flag in flags)]
    return f"#!/bin/sh\nexport {shlex.join(exports)}\nexec {shlex.join(command)}\n"
