"""Installs an order as a script-only job in Hermes's own scheduler, for `run --every`."""

import hashlib
import json
from collections.abc import Sequence

from ...planner.errors import PlannerError
from ...policy.settings.flags import PREFIX
from ..installed import script_jobs
from ..installed.hermes_command import hermes_command
from ..write.entries import order_opening
from ..write.queue import WriteQueue
from ..write.records import Order

# Hermes ends a script after an hour, and a delivery must still fit in.
MAX_TIME_LIMIT_S = 55 * 60


def job_name(order: Order) -> str:
    """The key, or else the request and its directory, names the job."""
    if order.time_limit_s > MAX_TIME_LIMIT_S:
        raise PlannerError("Hermes ends a cron job's script after an hour; give a --time-limit of at most 55m")
    identity = json.dumps(order.key or [order.request, order.cwd])
    return f"planner-order-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"


def install_job(queue: WriteQueue, order: Order, schedule: str, flags: Sequence[str]) -> str:
    """Gives the job's id. An earlier job of the same name is removed once the new one stands."""
    name, opening = job_name(order), order_opening(order, flags, capability="schedule", schedule=schedule)
    options = [f"--cwd={order.cwd}", f"--time-limit={order.time_limit_s:f}s", f"--max-calls={order.max_calls}"]
    if order.notify:
        options.append(f"--notify={order.notify}")
    # The space keeps a request that starts with a dash from being read as an option.
    command = [*hermes_command(queue.home), "planner", "run", *options, f" {order.request}"]
    # The job goes through `hermes`, whose `.env` overrides these flags and can make it a dry run.
    exports = [f"{PREFIX}{flag}=1" for flag in flags]
    with queue.receipts.around(opening, "done") as closing:
        closing["job"] = id = script_jobs.install(queue.home, name, command, schedule, exports=exports)
    return id
