"""Loads the readers, and forks a worker for each request. A worker confines itself, and then answers batches."""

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
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from typing import Any

from ...planner.calls import Arguments
from ...policy.authority.scope import Scope
from . import confine
from .protocol import Access, Finding, Skip

SIDE_BY_SIDE = 8
_MAX_DESCRIPTORS = 100

Result = Mapping[str, object]
_readers: dict[str, Callable[[Arguments, Access], Finding]] = {}


def serve(hatch: int, lifeline: int, idle_s: float) -> None:
    """Forks the workers. It is not confined, so it calls no reader and never sees what a worker has read."""
    die_with_parent(lifeline)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the workers.
    threading.stack_size(1 << 20)
    # Nothing can be imported once a worker is confined.
    for encoding in ("utf-8-sig", "latin-1", *(f"utf-{bits}{end}" for bits in (16, 32) for end in ("", "-le", "-be"))):
        codecs.lookup(encoding)
    for request, descriptors in requests(socket.socket(fileno=hatch), idle_s):
        _readers.update((function, pkgutil.resolve_name(function)) for function in request["functions"])
        confine.system_call_filter(confine.Extras(program=request.get("program")))
        gc.freeze()  # Else a collection in the worker would copy every page.
        if "sources" in request and not os.fork():
            try:
                os.close(hatch)
                os.close(lifeline)
                _work(request, *descriptors)
            finally:
                os._exit(0)


def requests(hatch: socket.socket, idle_s: float) -> Iterator[tuple[Any, list[int]]]:
    """What `process.Server` sends: each request, with its connection, its lifeline and any further descriptors."""
    while select.select([hatch], [], [], idle_s)[0] and (descriptors := socket.recv_fds(hatch, 1, _MAX_DESCRIPTORS)[1]):
        if request := _receive(descriptors[0]):
            yield request, descriptors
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
    else:  # The signal is then SIGIO, which macOS ignores unless told otherwise.
        signal.signal(signal.SIGIO, lambda *_: os._exit(1))
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _work(limits: Any, connection: int, lifeline: int, *supplied: int) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    die_with_parent(lifeline)
    os.write(connection, b" ")  # It fails if the parent has given up already.
    for descriptor in (connection, lifeline, *supplied):
        os.set_inheritable(descriptor, False)
    try:
        confine.restrict(limits["sources"], limits["must_confine"], confine.Extras(program=limits["program"]))
    except Exception as error:
        _receive(connection)
        answer(connection, [{"failed": f"the read worker could not confine itself: {error}"}])
        return
    threads = ThreadPoolExecutor(SIDE_BY_SIDE)
    while select.select([connection], [], [], limits["idle_s"])[0] and (batch := _receive(connection)):
        answer(connection, list(threads.map(call, _jobs(batch, iter(supplied)))))


def _jobs(batch: Any, connections: Iterator[int]) -> Iterator[Callable[[], Result]]:
    shared = batch["access"]
    # Half of the time is kept for later waves and the briefing.
    shared |= {"scope": Scope(**shared["scope"]), "stop_at": (time.monotonic() + shared["stop_at"]) / 2}
    for function, arguments, facts, is_connected in batch["jobs"]:
        access = Access(**shared | {"facts": facts, "connection": next(connections) if is_connected else None})
        yield partial(_run, function, arguments, access)


def _receive(connection: int) -> Any:
    """The next request, or None if the parent has given up. It sends none before the last is taken up or answered."""
    with open(connection, "rb", closefd=False) as stream:
        line = stream.readline()
    return json.loads(line) if line.endswith(b"\n") else None


def _run(function: str, arguments: Arguments, access: Access) -> Result:
    try:
        return vars(_readers[function](arguments, access))
    except Skip as skip:
        return {"skipped": str(skip)}
    except BaseException as error:
        # An error's own message might quote the file.
        detail = f": {error.strerror}" if isinstance(error, OSError) and error.strerror else ""
        return {"failed": f"{function.rpartition(':')[2]} failed in the read worker: {type(error).__name__}{detail}"}
