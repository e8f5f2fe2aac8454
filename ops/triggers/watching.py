"""Waits for something that may be an event. The files themselves, and not the notice, say what has happened."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...execution.jobs.records import file_stamp
from .events import changes_of
from .files import folder_of, has_settled
from .serving import hold_up
from .store import Trigger, TriggerError, TriggerStore

# Network file systems give no notice.
RESCAN_S = 30
_TICK_S = 1


def due_moments(home: Path, stop: threading.Event) -> Iterator[None]:
    """Yields at the start, and then whenever there is work for `serve`."""
    store = TriggerStore(home)
    while not stop.is_set():
        stamp, triggers, look_at = file_stamp(str(store.path)), store.triggers(), 0.0
        folders = _folders(triggers)
        for has_changed in _notices(folders, stop):
            now = time.monotonic()
            if triggers and (has_changed or now >= look_at):
                is_due, is_arriving = _look(home, store, triggers)
                look_at = now + (_TICK_S if is_arriving else RESCAN_S)
                if is_due:
                    yield
            if file_stamp(str(store.path)) != stamp or _folders(triggers) != folders:
                break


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


def _look(home: Path, store: TriggerStore, triggers: list[Trigger]) -> tuple[bool, bool]:
    """Whether something is due, and whether something is still arriving."""
    now, settled = time.time(), []
    store.take_in_deferred(now)
    for trigger in triggers:
        with suppress(TriggerError):  # `status` and `watch --list` name it.
            changed, gone, _ = changes_of(store, trigger) if not trigger.is_webhook else ({}, [], {})
            settled += [has_settled(path, file, now) for path, file in changed.items()]
            if gone and not changed:
                store.note(trigger.id, {}, gone, None, now)
    is_due = any(settled) or bool(store.waiting())
    return is_due and not hold_up(home, now), not all(settled)
