"""Waits for something that may be an event. The files themselves, and not the notice, say what has happened."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...execution.write.queue import WriteQueue
from . import webhooks
from .events import changes_of
from .files import folder_of, has_settled
from .serving import due_at, hold_up
from .store import Trigger, TriggerError, TriggerStore

# Network file systems give no notice.
RESCAN_S = 30
_TICK_S = 1


def due_moments(home: Path, stop: threading.Event) -> Iterator[None]:
    """Yields at the start, and then whenever there is work for `serve`."""
    store = TriggerStore(home)
    while not stop.is_set():
        stamp, triggers, look_at = _stamp(store.path), store.triggers(), 0.0
        folders = _folders(triggers)
        for has_changed in _notices(folders, stop):
            now = time.monotonic()
            if triggers and (has_changed or now >= look_at):
                is_due, wait_s = _look(home, store, triggers)
                look_at = now + wait_s
                if is_due:
                    yield
            if _stamp(store.path) != stamp or _folders(triggers) != folders:
                break


def _stamp(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


def _folders(triggers: list[Trigger]) -> dict[str, bool]:
    """Each with whether matches can lie deeper."""
    folders: dict[str, bool] = {}
    for trigger in triggers:
        if not trigger.is_webhook and os.path.isdir(folder := folder_of(trigger.on)):
            folders[folder] = folders.get(folder, False) or trigger.on.count("/") > folder.rstrip("/").count("/") + 1
    return folders


def _notices(folders: dict[str, bool], stop: threading.Event) -> Iterator[bool]:
    """About once a second: whether anything in the folders has changed."""
    if folders:
        from watchfiles import watch

        with suppress(OSError, RuntimeError):  # The kernel's watches are used up, say. The rescan still finds it all.
            changes = watch(
                *folders,
                watch_filter=None,
                stop_event=stop,
                rust_timeout=_TICK_S * 1000,
                yield_on_timeout=True,
                recursive=any(folders.values()),
                ignore_permission_denied=True,
            )
            yield from map(bool, changes)
    while not stop.wait(_TICK_S):
        yield False


def _look(home: Path, store: TriggerStore, triggers: list[Trigger]) -> tuple[bool, float]:
    """Whether something is due, and how soon to look again."""
    now, settled = time.time(), []
    webhooks.take_in(home, now)
    for trigger in triggers:
        with suppress(TriggerError):  # `status` and `watch --list` name it.
            changed, gone, _ = changes_of(store, trigger) if not trigger.is_webhook else ({}, [], {})
            settled += [has_settled(path, file, now) for path, file in changed.items()]
            if gone and not changed:
                store.note(trigger.id, {}, gone, None, now)
    queue = WriteQueue(home)
    waits = [due_at(queue, event) - now for event in store.waiting()]
    is_due = any(settled) or any(wait <= 0 for wait in waits)
    soonest = min([RESCAN_S, *(wait for wait in waits if wait > 0)]) if all(settled) else _TICK_S
    return is_due and not hold_up(home, now), soonest
