"""Serves the triggers from inside Hermes's gateway: a thread that watches, and a hook that takes webhooks."""

import atexit
import json
import logging
import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...execution.installed.host import current_home
from ...execution.launch import own_command
from ...planner.errors import PlannerError
from ...policy.settings.flags import Flags
from . import webhooks
from .events import webhook_event
from .store import WEBHOOK, StoredEvent, TriggerStore
from .watching import RESCAN_S, due_moments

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
    """Hermes has checked its signature. Once a trigger claims it, it never goes on to an agent outside the gate."""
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
    """Senders put the type in a header. Hermes gives it to no hook, but logs it just before it calls them."""
    match record.args:
        case (_, str(kind), str(route), _, str(delivery)) if "event=%s route=%s" in str(record.msg):
            if len(_types) > _MAX_TYPES:
                _types.clear()
            _types[WEBHOOK + route, delivery] = kind
    return logging.getLogger("gateway.platforms").isEnabledFor(record.levelno)


def _unwrapped(payload: object) -> object:
    """By default GitHub sends a form, whose one field holds the JSON."""
    if isinstance(payload, dict) and payload.keys() == {"payload"}:
        with suppress(TypeError, ValueError, RecursionError):
            return json.loads(payload["payload"])
    return payload


def _is_claimed(home: Path, route: str) -> bool:
    return webhooks.folder_of(home, route).is_dir() or route in _claim_routes(home)


def _claim_routes(home: Path) -> list[str]:
    """For triggers whose folders are missing, as after an upgrade."""
    triggers = []
    try:
        triggers = TriggerStore(home, _LOCK_WAIT_S).triggers()
        webhooks.claim(home, triggers)
    except (PlannerError, OSError, ValueError) as error:
        log.warning("planner: the triggers cannot be read: %s", error)
    return [trigger.on for trigger in triggers]


def _keep(home: Path, stored: StoredEvent) -> None:
    """The sender has had its answer, so on a full disk the delivery waits in memory."""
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
    """`hermes gateway status` loads the plugin too."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return bool(json.loads((home / "gateway.pid").read_bytes())["pid"] == os.getpid())
    return False


def _serve_in_a_child(home: Path) -> None:
    done = subprocess.run(
        [*own_command(), "watch", "--once", "--patient"],
        env=os.environ | {"HERMES_HOME": str(home)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode not in (0, 1):
        raise PlannerError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
