"""Keeps a webhook's delivery from the moment that Hermes accepts it until it is an event in triggers.db.

A route that a trigger has claimed has a folder, and a delivery first goes to a file there. So neither the claim nor
the delivery depends on triggers.db, which may be locked or damaged.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ....planner.errors import PlannerError
from ...installed.config_file import read_config
from ...receipts.entry import new_receipt_id
from ...storage.home import data_folder, make_private
from ...storage.text_files import replace_file
from ...write.queue import WriteQueue
from .store import WEBHOOK, StoredEvent, Trigger, TriggerStore


def folder_of(home: Path, on: str = "") -> Path:
    """The folder of one route, or the one that holds them all."""
    return data_folder(home) / "deferred-events" / on.removeprefix(WEBHOOK)


def claim(home: Path, triggers: Iterable[Trigger]) -> None:
    for trigger in triggers:
        if trigger.is_webhook:
            make_private(folder_of(home))
            make_private(folder_of(home, trigger.on))


def keep(home: Path, stored: StoredEvent, now: float) -> None:
    text = TypeAdapter(StoredEvent).dump_json(stored).decode()
    replace_file(folder_of(home, stored.event.on) / f"{now:.6f}-{stored.id}.json", text)


def kept(home: Path, on: str = "") -> list[Path]:
    """The deliveries that are no events yet, oldest first."""
    return sorted(folder_of(home, on).rglob("[0-9]*.json"), key=lambda path: path.name)


def take_in(home: Path, now: float) -> None:
    """Makes each kept delivery an event of every trigger on its route. What cannot be taken in yet stays."""
    store, queue = TriggerStore(home, wait_s=0), WriteQueue(home, wait_s=0)
    with suppress(PlannerError):
        paths = kept(home)
        triggers = store.triggers() if paths else []
        for path in paths:
            with suppress(FileNotFoundError, ValueError):  # Another watcher has it, or `status` names it as damaged.
                _, event, data = TypeAdapter(StoredEvent).validate_json(path.read_bytes())
                takers = [each.id for each in triggers if each.on == event.on and event.trigger in ("", each.id)]
                for trigger in takers:
                    stored = StoredEvent(new_receipt_id(), event.replace(trigger=trigger), data)
                    earlier = queue.orders.where("id = ?", store.order_for(trigger, event.delivery))
                    store.add_event(stored, now, replacing=next((o.id for o in earlier if o.has_ended_badly), None))
                if takers:
                    path.unlink()


def route_problem(home: Path, on: str) -> str | None:
    """Why Hermes would never hand a delivery of this route to the planner."""
    name, config, routes = on.removeprefix(WEBHOOK), read_config(home), {}
    with suppress(OSError, ValueError):
        routes = _table(json.loads((home / "webhook_subscriptions.json").read_bytes()))
    for top in (_table(config, "gateway"), config):
        routes |= _table(top, "platforms", "webhook", "extra", "routes")
    if name not in routes:
        known = f" (it has {', '.join(map(str, routes))})" if routes else ""
        return f"Hermes has no webhook route {name}{known}; add it with `hermes webhook subscribe {name}`"
    if _table(routes, name).get("enabled") is False:
        return f"Hermes's route {name} is disabled; enable it"
    if _table(routes, name).get("deliver_only"):
        return f"Hermes's route {name} only forwards messages; subscribe to it again without --deliver-only"
    return None


def _table(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = _table(value).get(key)
    return value if isinstance(value, dict) else {}
