"""Serves the triggers from inside Hermes's gateway: a thread that watches, and a hook that takes webhooks."""

import atexit
import json
import logging
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...planner.errors import PlannerError
from ...policy.settings.flags import Flags
from .. import processes
from ..installed.host import current_home
from ..launch import own_command
from ..orders.triggers import webhooks
from ..orders.triggers.events import webhook_event
from ..orders.triggers.serving import RESCAN_S, due_moments
from ..orders.triggers.store import WEBHOOK, StoredEvent, TriggerStore

_THREAD = "planner-triggers"
# The hook runs on the gateway's event loop.
_LOCK_WAIT_S = 2
_MAX_TYPES = 1_000
_types: dict[tuple[str, str], str] = {}
"""The type of each delivery that is on its way to the hook, by route and id."""
log, _webhook_log = logging.getLogger("hermes_planner"), logging.getLogger("gateway.platforms.webhook")


def attach_triggers(ctx: Any, flags: Flags) -> None:
    ctx.register_hook("pre_gateway_dispatch", take_webhook)
    _webhook_log.addFilter(_note_type)
    _webhook_log.setLevel(logging.DEBUG)  # Whatever level the operator has set, which the filter then applies.
    _claim_routes(Path(current_home()))
    # A reload of the plugin finds the first thread still running.
    if flags.on("WRITE") and all(thread.name != _THREAD for thread in threading.enumerate()):
        stop = threading.Event()
        watcher = threading.Thread(target=_watch, args=(Path(current_home()), stop), name=_THREAD, daemon=True)
        watcher.start()
        # Python cannot end cleanly while a thread waits inside the watching library.
        atexit.register(watcher.join, 0.5)
        atexit.register(stop.set)


def take_webhook(event: Any = None, **_: Any) -> dict[str, str] | None:
    """Takes a trigger's webhook, whose signature Hermes has checked, so that no agent outside the gate gets it."""
    source = getattr(event, "source", None)
    if getattr(getattr(source, "platform", None), "value", None) != "webhook":
        return None
    home, route = Path(current_home()), str(getattr(source, "user_id", ""))
    kind, payload = _types.pop((route, str(event.message_id)), None), _unwrapped(event.raw_message)
    if not (route.startswith(WEBHOOK) and _is_claimed(home, route)):
        return None
    if kind == "ping" or (isinstance(payload, dict) and {"zen", "hook_id"} <= payload.keys()):
        return {"action": "skip", "reason": "a ping only tests the address"}
    _keep(home, webhook_event(route, str(event.message_id), kind, payload))
    return {"action": "skip", "reason": "it starts a work order"}


def _note_type(record: logging.LogRecord) -> bool:
    """Notes a delivery's type, which Hermes gives to no hook but logs just before it calls them."""
    match record.args:
        case (_, str(kind), str(route), _, str(delivery)) if "event=%s route=%s" in str(record.msg):
            if len(_types) > _MAX_TYPES:
                _types.clear()
            _types[WEBHOOK + route, delivery] = kind
    return logging.getLogger("gateway.platforms").isEnabledFor(record.levelno)


def _unwrapped(payload: object) -> object:
    """The JSON in a payload. By default GitHub sends a form, whose one field holds it."""
    if isinstance(payload, dict) and payload.keys() == {"payload"}:
        with suppress(TypeError, ValueError, RecursionError):
            return json.loads(payload["payload"])
    return payload


def _is_claimed(home: Path, route: str) -> bool:
    return webhooks.folder_of(home, route).is_dir() or route in _claim_routes(home)


def _claim_routes(home: Path) -> list[str]:
    """Makes the routes' folders, which are missing after an upgrade, and gives the routes."""
    triggers = []
    try:
        triggers = TriggerStore(home, _LOCK_WAIT_S).triggers()
        webhooks.claim(home, triggers)
    except (PlannerError, OSError) as error:
        log.warning("planner: the triggers cannot be read: %s", error)
    return [trigger.on for trigger in triggers]


def _keep(home: Path, stored: StoredEvent) -> None:
    """Stores a delivery. The sender has had its answer, so on a full disk it waits in memory."""
    try:
        webhooks.keep(home, stored, time.time())
    except OSError as error:
        log.error("planner: a delivery of %s cannot be stored yet: %s", stored.event.on, error)
        retry = threading.Timer(RESCAN_S, _keep, (home, stored))
        retry.daemon = True
        retry.start()
    else:
        webhooks.take_in(home, time.time())


def _watch(home: Path, stop: threading.Event) -> None:
    while not _is_the_gateway(home):
        if stop.wait(1):
            return
    while not stop.is_set():
        try:
            for _ in due_moments(home, stop):
                _serve_in_a_child(home)
        except Exception as error:
            log.warning("planner: the triggers are not being served: %s", error)
            stop.wait(RESCAN_S)


def _is_the_gateway(home: Path) -> bool:
    """Whether this process is the gateway. `hermes gateway status` loads the plugin too."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return bool(json.loads((home / "gateway.pid").read_bytes())["pid"] == os.getpid())
    return False


def _serve_in_a_child(home: Path) -> None:
    done = processes.run([*own_command(), "watch", "--once", "--patient"], env=processes.environment_for(home))
    if done.status not in (0, 1):
        raise PlannerError(done.cause)
