"""Runs reads in confined workers, from the parent's side. `worker.py` is the other side."""

import json
import os
import select
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from io import FileIO
from typing import Any, NamedTuple

from ...planner.calls import Arguments
from ...planner.errors import PlannerError
from .. import processes
from ..launch import bare_command, bare_environment
from .protocol import Access, Finding, Passage, Skip, Supplies

MAX_WORKERS = 6
MAX_REPLY_BYTES = 32 << 20
MAX_LOADING_S = 10
MAX_FORKING_S = 0.2
IDLE_S = 600.0
KEPT_SHARE = 0.2
"""Of the server's idle time, for which the last worker stays."""


class WorkerError(PlannerError):
    pass


class NotReady(WorkerError):
    """The workers are busy or still loading. Nothing is broken, and the next turn may find one."""


class Late(WorkerError):
    pass


class Connection:
    """Carries lines of JSON to a server or a worker, and back. Closing it kills a worker that was forked for it."""

    def __init__(self, hatch: socket.socket, descriptors: Sequence[int] = ()) -> None:
        (self._socket, its_end), (lifeline, held_end) = socket.socketpair(), os.pipe()
        # Our own copy of the lifeline closes last, so that a worker cannot get away by closing its copy.
        self._lifeline = FileIO(held_end, "w"), FileIO(lifeline)
        with its_end, _as_worker_errors():
            socket.send_fds(hatch, [b"."], [its_end.fileno(), lifeline, *descriptors])

    def send(self, request: object, give_up_at: float) -> None:
        with _as_worker_errors():
            self._socket.settimeout(max(give_up_at - time.monotonic(), 1e-6))
            self._socket.sendall(json.dumps(request).encode() + b"\n")

    def receive(self, give_up_at: float, only: bytes = b"") -> bytearray:
        """The next line, or `only` the space with which a request is taken up."""
        reply = bytearray()
        with _as_worker_errors():
            while not reply.endswith(only or b"\n"):
                self._socket.settimeout(max(give_up_at - time.monotonic(), 1e-6))
                reply += (chunk := self._socket.recv(len(only) or 1 << 16))
                if not chunk or len(reply) > MAX_REPLY_BYTES:
                    raise WorkerError("the read worker's answer is too large" if chunk else "the read worker died")
        return reply

    def has_ended(self) -> bool:
        """Whether the other side has gone while nothing was asked of it."""
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        return bool(waiting.poll(0))

    def close(self) -> None:
        for end in (self._socket, *self._lifeline):
            end.close()


@contextmanager
def _as_worker_errors() -> Iterator[None]:
    try:
        yield
    except (TimeoutError, BlockingIOError):
        raise Late("the read worker did not answer in time") from None
    except ConnectionError:
        raise WorkerError("the read worker died") from None


class Server:
    """A process of ours that starts when it is needed, and answers each request on a connection of its own.

    It ends after `idle_s` without a request, or with us. One that has died is not started again within `rest_s`.
    """

    def __init__(self, function: str, idle_s: float, rest_s: float = 0, **arguments: object) -> None:
        self._function, self._arguments, self._idle_s, self._rest_s = function, arguments, idle_s, rest_s
        self._lock = threading.RLock()
        self._running: tuple[processes.Child, socket.socket, FileIO] | None = None
        self._not_before = self._last_used = 0.0
        self._silent_since: float | None = None

    def start(self) -> socket.socket:
        """Starts it unless it is running, and returns the socket over which it is handed its connections."""
        with self._lock:
            now = time.monotonic()
            if not self._running or self._running[0].poll() is not None or now - self._last_used > 0.9 * self._idle_s:
                if now < self._not_before:
                    raise NotReady("the worker has just failed")
                self.close()
                (hatch, its_end), (lifeline, held_end) = socket.socketpair(), os.pipe()
                hatch.setblocking(False)
                held, passed = FileIO(held_end, "w"), {"hatch": its_end.fileno(), "lifeline": lifeline}
                with its_end, FileIO(lifeline):
                    command = bare_command(self._function, idle_s=self._idle_s, **passed, **self._arguments)
                    process = processes.start(command, env=bare_environment(), pass_fds=[*passed.values()])
                # Not in `close`: an idle one exits by itself, and one stuck in a dead mount when the kernel lets it.
                threading.Thread(target=process.wait, name="planner-reap", daemon=True).start()
                self._running, self._not_before, self._silent_since = (process, hatch, held), now + self._rest_s, None
            self._last_used = now
            return self._running[1]

    def connect(
        self, request: object, give_up_at: float, patience_s: float, descriptors: Sequence[int] = ()
    ) -> Connection:
        """Sends a request, and waits until it is taken up. A server that takes up none for `patience_s` is killed."""
        asked_at = time.monotonic()
        with ExitStack() as on_failure:
            try:
                connection = on_failure.enter_context(closing(Connection(self.start(), descriptors)))
                connection.send(request, give_up_at)
                connection.receive(asked_at + 0.8 * (give_up_at - asked_at), b" ")  # The rest is for the answer.
            except Late:
                self._silent_since = silent_since = self._silent_since or asked_at
                if time.monotonic() - silent_since < patience_s:
                    raise NotReady("the read worker is still loading") from None
                self.close()
                raise
            self._silent_since = None
            on_failure.pop_all()
        return connection

    def close(self) -> None:
        with self._lock:
            if self._running:
                self._running[0].kill()
                for end in self._running[1:]:
                    end.close()
            self._running = None


class Job(NamedTuple):
    function: str
    """A reader, as `module:function`."""
    arguments: Arguments
    supplies: Supplies = Supplies()


class _Worker(NamedTuple):
    connection: Connection
    grant: object
    functions: set[str]
    """The readers that were loaded when it was forked. It can import no other."""
    good_until: float


class Workers:
    """Runs each batch of reads in a worker that is confined to the sources of that batch.

    Workers are forked from one server that has only loaded the readers, which takes a few milliseconds. The last one
    stays for a while, since the next read often has the same sources.
    """

    def __init__(self, idle_s: float = IDLE_S) -> None:
        self._server = Server("hermes_planner.execution.sandbox.worker:serve", idle_s)
        self._room, self._keeping = threading.Semaphore(MAX_WORKERS), threading.Lock()
        self._due: dict[socket.socket, dict[str, float]] = {}
        self._kept: _Worker | None = None
        self._kept_s = idle_s * KEPT_SHARE

    def warm(self, functions: Iterable[str]) -> None:
        """Starts loading these readers, so that the first turn need not wait for that."""
        with suppress(WorkerError, OSError), closing(Connection(self._server.start())) as connection:
            connection.send({"functions": list(self._loading(functions))}, time.monotonic() + MAX_LOADING_S)

    def run(
        self, jobs: Sequence[Job], access: Access, must_confine: bool = True, program: str | None = None
    ) -> list[Finding | Skip]:
        """Runs the jobs in a worker that may read `access.sources` and start `program`, until `access.stop_at`."""
        sent = [(function, arguments, given.facts, bool(given.connection)) for function, arguments, given in jobs]
        if not self._room.acquire(timeout=max(0.8 * (access.stop_at - time.monotonic()), 0)):
            raise NotReady(f"all {MAX_WORKERS} read workers are busy")
        with ExitStack() as ending:
            ending.callback(self._room.release)
            if access.out_of_time():
                raise NotReady("no time was left to read")
            worker = self._worker_for(jobs, access, must_confine, program)
            with ExitStack() as unless_kept:
                connection = unless_kept.enter_context(closing(worker.connection))
                connection.send({"access": vars(access) | {"scope": vars(access.scope)}, "jobs": sent}, access.stop_at)
                results = list(map(_outcome, json.loads(connection.receive(access.stop_at))))
                # A program that was given up on may still be running.
                if worker.grant and not (program and any(isinstance(result, Skip) for result in results)):
                    unless_kept.pop_all()
                    self._keep(worker)
        return results

    def close(self) -> None:
        self._keep(None)
        self._server.close()

    def _worker_for(self, jobs: Sequence[Job], access: Access, must_confine: bool, program: str | None) -> _Worker:
        functions = {job.function for job in jobs}
        descriptors = [job.supplies.connection.fileno() for job in jobs if job.supplies.connection]
        # One that is handed a connection serves only the batch that it is for.
        grant = None if descriptors else (_identities([*access.sources, program or ""]), must_confine, program)
        with self._keeping:
            kept = self._kept
            is_fit = kept and kept.grant == grant and functions <= kept.functions
            if kept and is_fit and time.monotonic() < kept.good_until and not kept.connection.has_ended():
                self._kept = None
                return kept
        # On a slow machine, loading can outlast a turn. Killing the server for that would leave every turn cold.
        due = self._loading(functions)
        patience_s = MAX_LOADING_S if any(time.monotonic() < at for at in due.values()) else MAX_FORKING_S
        limits = {"sources": access.sources, "must_confine": must_confine, "program": program, "idle_s": self._kept_s}
        connection = self._server.connect({"functions": list(due), **limits}, access.stop_at, patience_s, descriptors)
        due |= dict.fromkeys(due, 0)
        return _Worker(connection, grant, set(due), time.monotonic() + 0.9 * self._kept_s)

    def _loading(self, functions: Iterable[str]) -> dict[str, float]:
        """These readers and all that the server was asked for before, each with the time by which it must be loaded."""
        hatch = self._server.start()
        due = dict.fromkeys(functions, time.monotonic() + MAX_LOADING_S) | self._due.get(hatch, {})
        self._due = {hatch: due}
        return due

    def _keep(self, worker: _Worker | None) -> None:
        with self._keeping:
            if self._kept:
                self._kept.connection.close()
            self._kept = worker


def _identities(paths: Iterable[str]) -> set[tuple[str, int, int]]:
    """The inode of each path. Landlock grants that, so a path that was replaced needs a new worker."""
    found = set()
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            found.add((path, status.st_dev, status.st_ino))
    return found


def _outcome(result: Mapping[str, Any]) -> Finding | Skip:
    if "failed" in result:
        raise WorkerError(result["failed"])
    if "skipped" in result:
        return Skip(result["skipped"])
    return Finding(**{**result, "passages": tuple(Passage(*passage) for passage in result["passages"])})
