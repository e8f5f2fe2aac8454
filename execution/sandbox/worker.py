"""Loads the readers, and forks a worker for each request. The worker confines itself, reads, answers and exits."""

import array  # noqa: F401  (`recv_fds` imports it on first use)
import codecs
import fcntl
import gc
import json
import os
import pkgutil
import select
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ...planner.calls import Arguments
from ...policy.authority.scope import Scope
from . import confine
from .protocol import Access, Finding, Skip

SIDE_BY_SIDE = 8
ALONE_S = 0.003
_MAX_DESCRIPTORS = 100

Read = Callable[[Arguments, Access], Finding]
Result = Mapping[str, object]


def serve(hatch: int, idle_s: float) -> None:
    """Forks the workers. It is not confined, so it calls no reader and never sees what a worker has read."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the workers.
    threading.stack_size(1 << 20)
    # Nothing can be imported once a worker is confined.
    for encoding in ("utf-8-sig", "latin-1", *(f"utf-{bits}{end}" for bits in (16, 32) for end in ("", "-le", "-be"))):
        codecs.lookup(encoding)
    for request, descriptors in requests(socket.socket(fileno=hatch), idle_s):
        readers = {function: pkgutil.resolve_name(function) for function in request["functions"]}
        confine.system_call_filter(confine.Extras(program=request.get("program")))
        gc.freeze()  # Else a collection in the worker would copy every page.
        if "jobs" in request and not os.fork():
            try:
                os.close(hatch)
                _work(request, readers, *descriptors)
            finally:
                os._exit(0)


def requests(hatch: socket.socket, idle_s: float) -> Iterator[tuple[Any, list[int]]]:
    """What `process.Server` sends: each request, with its connection, its lifeline and any further descriptors."""
    while select.select([hatch], [], [], idle_s)[0] and (descriptors := socket.recv_fds(hatch, 1, _MAX_DESCRIPTORS)[1]):
        with open(descriptors[0], "rb", closefd=False) as connection:
            line = connection.readline()
        if line.endswith(b"\n"):
            yield json.loads(line), descriptors
        for descriptor in descriptors:
            os.close(descriptor)


def answer(connection: int, reply: object) -> None:
    with open(connection, "w", closefd=False) as stream:
        print(json.dumps(reply), file=stream)


def die_with_parent(lifeline: int) -> None:
    """Has the kernel kill this process group when the parent's end of that pipe closes.

    That works even while a reader holds the GIL. PR_SET_PDEATHSIG would fire when the spawning *thread* ends.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _work(request: Any, readers: Mapping[str, Read], connection: int, lifeline: int, *supplied: int) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    die_with_parent(lifeline)
    os.write(connection, b" ")  # It fails if the parent has given up already.
    for descriptor in (connection, lifeline, *supplied):
        os.set_inheritable(descriptor, False)
    shared, connections = request["access"], iter(supplied)
    seconds = max(shared["stop_at"] - time.monotonic(), 0)
    signal.alarm(int(seconds) + 2)  # For a system on which the lifeline kills nothing.
    try:
        confine.restrict(shared["sources"], request["must_confine"], confine.Extras(program=request["program"]))
    except Exception as error:
        answer(connection, [{"failed": f"the read worker could not confine itself: {error}"}])
        return
    # Half of the time is kept for later waves and the briefing.
    shared |= {"scope": Scope(**shared["scope"]), "stop_at": shared["stop_at"] - seconds / 2}
    jobs = []
    for function, arguments, facts, is_connected in request["jobs"]:
        access = Access(**shared | {"facts": facts, "connection": next(connections) if is_connected else None})
        jobs.append(partial(_run, function, readers[function], arguments, access))
    answer(connection, _side_by_side(jobs))


def _side_by_side(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Runs the jobs. A thread costs more than a read from the page cache, so more join only a slow batch."""
    results: dict[int, Result] = {}
    unclaimed = deque(enumerate(jobs))

    def work() -> None:
        with suppress(IndexError):  # None is left.
            while True:
                place, job = unclaimed.popleft()
                results[place] = job()

    threads = [threading.Thread(target=work) for _ in jobs[:SIDE_BY_SIDE]]
    for thread in threads:
        if unclaimed:
            thread.start()
            thread.join(ALONE_S if thread is threads[0] else 0)
    for thread in filter(threading.Thread.is_alive, threads):
        thread.join()
    return [results[place] for place in range(len(jobs))]


def _run(function: str, read: Read, arguments: Arguments, access: Access) -> Result:
    try:
        return vars(read(arguments, access))
    except Skip as skip:
        return {"skipped": str(skip)}
    except BaseException as error:
        # An error's own message might quote the file.
        detail = f": {error.strerror}" if isinstance(error, OSError) and error.strerror else ""
        return {"failed": f"{function.rpartition(':')[2]} failed in the read worker: {type(error).__name__}{detail}"}
