"""Installs an order, as a job in Hermes's scheduler or as a trigger, and removes a trigger. Each leaves a receipt."""

import glob
import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ...planner.errors import PlannerError
from ...policy.settings.flags import PREFIX
from ..installed import script_jobs
from ..installed.cron import ORDER_PREFIX
from ..installed.hermes_command import hermes_command
from ..receipts.store import recorded
from ..write.entries import order_opening
from ..write.queue import WriteQueue
from ..write.records import Order
from .triggers import webhooks
from .triggers.files import folder_of, matching
from .triggers.store import WEBHOOK, Trigger, TriggerStore

# Hermes ends a script after an hour, and a delivery must still fit in.
MAX_TIME_LIMIT_S = 55 * 60


def job_name(order: Order) -> str:
    """The name of an order's job, which comes from its key, or else from its request and directory."""
    if order.time_limit_s > MAX_TIME_LIMIT_S:
        raise PlannerError("Hermes ends a cron job's script after an hour; give a --time-limit of at most 55m")
    identity = json.dumps(order.key or [order.request, order.cwd])
    return ORDER_PREFIX + hashlib.sha256(identity.encode()).hexdigest()[:10]


def install_job(queue: WriteQueue, order: Order, schedule: str, flags: Sequence[str]) -> str:
    """Installs the job, in place of an earlier one of its name, and gives its id."""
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


def trigger_for(home: Path, order: Order, on: str) -> Trigger:
    """Makes a trigger. The key, or else the request and its directory, names it together with its event."""
    on = _route(on) if on.startswith(WEBHOOK) else _pattern(home, on, order.cwd)
    identity = json.dumps([order.key or [order.request, order.cwd], on])
    id = f"on-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    return Trigger(id=id, on=on, order=order.replace(key=None))


def install_trigger(home: Path, trigger: Trigger) -> None:
    """Stores a trigger. The files that are there already start nothing."""
    present = {} if trigger.is_webhook else {path: file.seen for path, file in matching(trigger.on).items()}
    with _recorded(home, trigger, "install", "each such event starts this order, behind the gate"):
        TriggerStore(home).add(trigger, present)
        webhooks.claim(home, [trigger])


def remove_trigger(home: Path, id: str) -> Trigger:
    store = TriggerStore(home)
    found = [trigger for trigger in store.triggers() if id and trigger.id.startswith((id, f"on-{id}"))]
    if len(found) != 1:
        raise PlannerError(
            f"{'several triggers have' if found else 'no trigger has'} the id {id!r}; see `watch --list`"
        )
    with _recorded(home, found[0], "remove", "a person removed it"):
        store.remove(found[0].id)
        if found[0].is_webhook and all(other.on != found[0].on for other in store.triggers()):
            shutil.rmtree(webhooks.folder_of(home, found[0].on), ignore_errors=True)
    return found[0]


def _route(on: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", on.removeprefix(WEBHOOK)):
        raise PlannerError(f"{on!r} names no webhook; a route's name has small letters, digits, - and _")
    return on


def _pattern(home: Path, on: str, cwd: str) -> str:
    if not on.strip():
        raise PlannerError("--on cannot be empty; give a glob such as 'inbox/*.pdf', or webhook:NAME")
    if re.search(r"\{.*,.*\}", on):
        raise PlannerError(f"{on!r} has braces, which a glob does not know; install a trigger for each ending")
    path = os.path.expanduser(on)
    is_folder = os.path.isdir(os.path.join(cwd, path))
    pattern = os.path.normpath(os.path.join(glob.escape(cwd), f"{glob.escape(path)}/*" if is_folder else path))
    folder = Path(folder_of(pattern)).resolve()
    if not folder.is_dir():
        raise PlannerError(f"{folder} is not a folder; make it first, or give --cwd")
    # Each order writes there, outside the gate, and so would start the next.
    reaches_home = folder == home or (home.is_relative_to(folder) and "**" in pattern and "/." not in str(home))
    if reaches_home or any(folder.is_relative_to(home / name) for name in ("plugin-data", "logs", "sessions")):
        raise PlannerError(f"{on!r} matches files that Hermes itself writes during each order; name another folder")
    return pattern


def _recorded(home: Path, trigger: Trigger, decision: str, reason: str) -> AbstractContextManager[str]:
    details = {"asked": trigger.order.request, "trigger": trigger.id, "on": trigger.on, "cwd": trigger.order.cwd}
    return recorded(home, capability="trigger", decision=decision, reason=reason, **details)
