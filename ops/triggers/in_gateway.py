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

from ...execution.hermes.host import current_home
from ...execution.storage.sqlite_file import is_locked
from ...planner.errors import PlannerError
from ...policy.settings.flags import Flags
from ..system.launch import own_command
from .events import webhook_event
from .store import WEBHOOK, Trigger, TriggerStore
from .watching import RESCAN_S, due_moments

_THREAD = "planner-triggers"
# The hook runs on the gateway's event loop.
_LOCK_WAIT_S = 2
_last_read: dict[Path, list[Trigger]] = {}
log = logging.getLogger("hermes_planner")


def attach_triggers(ctx: Any, flags: Flags) -> None:
    ctx.register_hook("pre_gateway_dispatch", take_webhook)
    with suppress(PlannerError, ValueError):
        _triggers(TriggerStore(Path(current_home()), _LOCK_WAIT_S))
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
    route = str(getattr(source, "user_id", ""))
    try:
        store = TriggerStore(Path(current_home()), _LOCK_WAIT_S)
        triggers = [trigger for trigger in _triggers(store) if trigger.on == route and route.startswith(WEBHOOK)]
    except (PlannerError, ValueError) as error:
        log.warning("planner: the triggers cannot be read, so Hermes handles %s itself: %s", route, error)
        return None
    for trigger in triggers:
        try:
            store.add_event(webhook_event(trigger, str(event.message_id), event.raw_message), time.time())
        except (PlannerError, OSError, ValueError, RecursionError) as error:
            log.error("planner: an event of %s starts no order: %s", route, error)
    return {"action": "skip", "reason": "it starts a work order"} if triggers else None


def _triggers(store: TriggerStore) -> list[Trigger]:
    """While the file is locked, those that it held last."""
    try:
        _last_read[store.path] = store.triggers()
    except PlannerError as error:
        if not (is_locked(error) and store.path in _last_read):
            raise
    return _last_read[store.path]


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
            stop.wait(10 * RESCAN_S)


def _is_the_gateway(home: Path) -> bool:
    """`hermes gateway status` loads the plugin too."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return bool(json.loads((home / "gateway.pid").read_bytes())["pid"] == os.getpid())
    return False


def _serve_in_a_child(home: Path) -> None:
    done = subprocess.run(
        [*own_command(), "watch", "--once"],
        env=os.environ | {"HERMES_HOME": str(home)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode not in (0, 1):
        raise PlannerError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
