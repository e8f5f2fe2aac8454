"""The worker's side of the pipe. It is told its grant, confines itself, then answers one line for each wave."""

import array  # noqa: F401  (`recv_fds` imports it on first use)
import codecs
import fcntl
import json
import os
import pkgutil
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NoReturn

from ...policy.scope import Scope
from . import confine
from .protocol import Access, Finding, Skip

Read = Callable[[dict[str, Any], Access], Finding]
SIDE_BY_SIDE = 8


def serve(functions: Mapping[str, str], lifeline: int, hatch: int, idle_s: float) -> NoReturn:
    die_with_parent(lifeline)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # A reader's stray print must not reach the pipe.
    # Nothing can be imported once the worker is confined.
    readers: dict[str, Read] = {name: pkgutil.resolve_name(function) for name, function in functions.items()}
    codecs.lookup("utf-8-sig")
    threading.stack_size(1 << 20)
    handed_in = socket.socket(fileno=hatch)
    lock_down = confine.prepare(confine.Extras(hatch=hatch))

    print(end=" ", file=replies, flush=True)  # Loaded.
    grant = _receive(idle_s)
    try:
        lock_down(grant["sources"], grant["must_confine"])
    except Exception as error:
        print(json.dumps({"error": f"it could not confine itself: {error}"}), file=replies, flush=True)
        os._exit(1)
    print("{}", file=replies, flush=True)

    threads = ThreadPoolExecutor(SIDE_BY_SIDE)
    while True:
        wave = _receive(idle_s)
        scope = Scope(**wave["scope"])
        access = Access(
            scope, wave["cwd"], wave["session"], tuple(grant["sources"]), time.monotonic() + wave["seconds"]
        )
        access = replace(access, max_chars=wave.get("max_chars", access.max_chars))
        descriptors = socket.recv_fds(handed_in, 1, wave["descriptors"])[1] if "descriptors" in wave else []
        running = [
            threads.submit(_run, readers[name], arguments, own)
            for (name, arguments), own in zip(wave["tasks"], _supplied(access, wave, descriptors), strict=True)
        ]
        results = [task.result() for task in running]
        for descriptor in descriptors:
            os.close(descriptor)
        print(json.dumps({"results": results}), file=replies, flush=True)


def _supplied(access: Access, wave: Mapping[str, Any], descriptors: list[int]) -> Iterator[Access]:
    unclaimed = iter(descriptors)
    for facts, connected in wave.get("supplies") or [({}, False)] * len(wave["tasks"]):
        connection = next(unclaimed) if connected else None
        yield replace(access, facts=facts, connection=connection) if facts or connected else access


def die_with_parent(lifeline: int) -> None:
    """The kernel sends SIGIO, which is fatal, when the parent's end of this pipe closes.

    That works even while a reader holds the GIL. PR_SET_PDEATHSIG would fire when the spawning *thread* ends.
    """
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _receive(idle_s: float) -> Any:
    line = sys.stdin.buffer.readline() if select.select([sys.stdin], [], [], idle_s)[0] else b""
    if not line:
        os._exit(0)
    return json.loads(line)


def _run(read: Read, arguments: dict[str, Any], access: Access) -> dict[str, Any]:
    try:
        return {"finding": vars(read(arguments, access))}
    except Skip as skip:
        return {"skipped": str(skip)}
    except BaseException as error:
        # An error's own message might quote the file.
        detail = error.strerror if isinstance(error, OSError) else None
        return {"failed": f"{type(error).__name__}: {detail}" if detail else type(error).__name__}
