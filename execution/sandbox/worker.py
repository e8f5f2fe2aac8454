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
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from ...policy.authority.scope import Scope
from . import confine
from .protocol import Access, Finding, Skip

Read = Callable[[dict[str, Any], Access], Finding]
Result = dict[str, Any]

SIDE_BY_SIDE = 8
ALONE_S = 0.003


def serve(functions: Mapping[str, str], lifeline: int, hatch: int, idle_s: float) -> NoReturn:
    die_with_parent(lifeline)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # A reader's stray print must not reach the pipe.
    # Nothing can be imported once the worker is confined.
    readers: dict[str, Read] = {name: pkgutil.resolve_name(function) for name, function in functions.items()}
    for encoding in ("utf-8-sig", "latin-1", *(f"utf-{bits}{end}" for bits in (16, 32) for end in ("", "-le", "-be"))):
        codecs.lookup(encoding)
    threading.stack_size(1 << 20)
    handed_in = socket.socket(fileno=hatch)
    lock_down = confine.prepare(confine.Extras(hatch=hatch))

    print(end=" ", file=replies, flush=True)  # Loaded.
    grant = _receive(idle_s)
    try:
        if grant["program"]:
            lock_down = confine.prepare(confine.Extras(hatch=hatch, program=grant["program"]))
        lock_down(grant["sources"], grant["must_confine"])
    except Exception as error:
        print(json.dumps({"error": f"it could not confine itself: {error}"}), file=replies, flush=True)
        os._exit(1)
    print("{}", file=replies, flush=True)

    threads = ThreadPoolExecutor(SIDE_BY_SIDE)
    while True:
        wave = _receive(idle_s)
        descriptors = socket.recv_fds(handed_in, 1, wave["descriptors"])[1] if "descriptors" in wave else []
        results = _side_by_side(threads, list(_jobs(wave, readers, tuple(grant["sources"]), iter(descriptors))))
        for descriptor in descriptors:
            os.close(descriptor)
        is_stuck = bool(grant["program"]) and _has_a_running_child()
        print(json.dumps({"results": results, "stuck": is_stuck}), file=replies, flush=True)


def _has_a_running_child() -> bool:
    """The worker can signal nothing, so the parent ends both."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def _jobs(
    wave: Mapping[str, Any], readers: Mapping[str, Read], sources: tuple[str, ...], descriptors: Iterator[int]
) -> Iterator[Callable[[], Result]]:
    scope, stop_at = Scope(**wave["scope"]), time.monotonic() + wave["seconds"]
    for name, arguments, facts, is_connected in wave["tasks"]:
        connection = next(descriptors) if is_connected else None
        access = Access(scope, wave["cwd"], wave["session"], sources, stop_at, facts, connection, wave["max_chars"])
        yield partial(_run, readers[name], arguments, access)


def _side_by_side(threads: ThreadPoolExecutor, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Waking a thread costs more than a read from the page cache, so the others join only a wave that proves slow."""
    results: dict[int, Result] = {}
    unclaimed = deque(enumerate(jobs))

    def work() -> None:
        with suppress(IndexError):  # None is left.
            while True:
                place, job = unclaimed.popleft()
                results[place] = job()

    first = threads.submit(work)
    if wait([first], ALONE_S).not_done:
        wait([first, *(threads.submit(work) for _ in jobs[1:SIDE_BY_SIDE])])
    return [results[place] for place in range(len(jobs))]


def die_with_parent(lifeline: int) -> None:
    """The kernel sends SIGIO, which is fatal, when the parent's end of this pipe closes.

    That works even while a reader holds the GIL. PR_SET_PDEATHSIG would fire when the spawning *thread* ends.
    A process that leads its group takes the programs that it started with it.
    """
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid() if os.getpgrp() == os.getpid() else os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _receive(idle_s: float) -> Any:
    line = sys.stdin.buffer.readline() if select.select([sys.stdin], [], [], idle_s)[0] else b""
    if not line:
        os._exit(0)
    return json.loads(line)


def _run(read: Read, arguments: dict[str, Any], access: Access) -> Result:
    try:
        return {"finding": vars(read(arguments, access))}
    except Skip as skip:
        return {"skipped": str(skip)}
    except BaseException as error:
        # An error's own message might quote the file.
        detail = error.strerror if isinstance(error, OSError) else None
        return {"failed": f"{type(error).__name__}: {detail}" if detail else type(error).__name__}
