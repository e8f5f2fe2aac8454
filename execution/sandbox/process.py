"""Runs reads in confined workers, from the parent's side. `worker.py` is the other side."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ...planner.calls import Arguments
from ...planner.errors import PlannerError
from .. import processes
from ..launch import bare_command, bare_environment
from .protocol import Access, Finding, Passage, Skip, Supplies

MAX_WORKERS = 6
MAX_REPLY_BYTES = 32 << 20
MAX_LOADING_S = 10
IDLE_S = 600.0


class WorkerError(PlannerError):
    pass


class NotReady(WorkerError):
    """The workers are busy or still loading. Nothing is broken, and the next turn may find one."""


class Server:
    """A process of ours that starts when it is needed, and answers each request on a connection of its own.

    It exits after `idle_s` without a request. One that has died is not started again within `rest_s`.
    """

    def __init__(self, function: str, idle_s: float, rest_s: float = 0, **arguments: object) -> None:
        self._function, self._arguments, self._idle_s, self._rest_s = function, arguments, idle_s, rest_s
        self._lock = threading.RLock()
        self._running: tuple[processes.Child, socket.socket] | None = None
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
                hatch, its_end = socket.socketpair()
                hatch.setblocking(False)
                with its_end:
                    command = bare_command(
                        self._function, hatch=its_end.fileno(), idle_s=self._idle_s, **self._arguments
                    )
                    process = processes.start(command, env=bare_environment(), pass_fds=[its_end.fileno()])
                # Not in `close`: an idle one exits by itself, and one stuck in a dead mount when the kernel lets it.
                threading.Thread(target=process.wait, name="planner-reap", daemon=True).start()
                self._running, self._not_before, self._silent_since = (process, hatch), now + self._rest_s, None
            self._last_used = now
            return self._running[1]

    def ask(self, request: object, give_up_at: float, patience_s: float, descriptors: Sequence[int] = ()) -> Any:
        """Sends a line of JSON and returns the answer. A server that takes up nothing for `patience_s` is killed."""
        asked_at, reply = time.monotonic(), bytearray()
        try:
            with self.sent(request, give_up_at, descriptors) as connection:
                while not reply.endswith(b"\n"):
                    # A space says that the request is taken up. Some of the time is kept for what to do if it is not.
                    connection.settimeout(max((give_up_at - time.monotonic()) * (1 if reply else 0.8), 1e-6))
                    reply += (chunk := connection.recv(1 << 16))
                    if not chunk or len(reply) > MAX_REPLY_BYTES:
                        raise WorkerError("the read worker's answer is too large" if chunk else "the read worker died")
                    self._silent_since = None
        except (TimeoutError, BlockingIOError):
            if not reply:
                self._silent_since = silent_since = self._silent_since or asked_at
                if time.monotonic() - silent_since < patience_s:
                    raise NotReady("the read worker is still loading") from None
                self.close()
            raise WorkerError("the read worker did not answer in time") from None
        except ConnectionError:
            raise WorkerError("the read worker died") from None
        return json.loads(reply)

    @contextmanager
    def sent(self, request: object, give_up_at: float, descriptors: Sequence[int] = ()) -> Iterator[socket.socket]:
        """Sends a request, and yields the connection for its answer. The worker that it forked is killed afterwards."""
        (connection, its_end), (lifeline, held_end) = socket.socketpair(), os.pipe()
        try:
            with connection:
                with its_end, self._lock:
                    socket.send_fds(self.start(), [b"."], [its_end.fileno(), lifeline, *descriptors])
                connection.settimeout(max(give_up_at - time.monotonic(), 1e-6))
                connection.sendall(json.dumps(request).encode() + b"\n")
                yield connection
        finally:
            os.close(held_end)
            os.close(lifeline)  # Only now, so that a worker cannot get away by closing its own copy.

    def close(self) -> None:
        with self._lock:
            if self._running:
                self._running[0].kill()
                self._running[1].close()
            self._running = None


class Job(NamedTuple):
    function: str
    """A reader, as `module:function`."""
    arguments: Arguments
    supplies: Supplies = Supplies()


class Workers:
    """Gives each batch of reads a new worker, confined to the sources of that batch.

    They are forked from one process that has only loaded the readers, which takes a few milliseconds.
    """

    def __init__(self, idle_s: float = IDLE_S) -> None:
        self._server = Server("hermes_planner.execution.sandbox.worker:serve", idle_s)
        self._room = threading.Semaphore(MAX_WORKERS)
        self._loaded: dict[socket.socket, set[str]] = {}

    def warm(self, functions: Iterable[str]) -> None:
        """Starts loading these readers, so that the first turn need not wait for that."""
        with suppress(OSError), self._server.sent({"functions": list(functions)}, time.monotonic() + MAX_LOADING_S):
            pass

    def run(
        self, jobs: Sequence[Job], access: Access, must_confine: bool = True, program: str | None = None
    ) -> list[Finding | Skip]:
        """Runs the jobs in a worker that may read `access.sources` and start `program`, until `access.stop_at`."""
        functions, hatch = {job.function for job in jobs}, self._server.start()
        request = {
            "functions": list(functions),
            "must_confine": must_confine,
            "program": program,
            "access": vars(access) | {"scope": vars(access.scope)},
            "jobs": [(function, arguments, given.facts, bool(given.connection)) for function, arguments, given in jobs],
        }
        descriptors = [job.supplies.connection.fileno() for job in jobs if job.supplies.connection]
        if not self._room.acquire(timeout=max(0.8 * (access.stop_at - time.monotonic()), 0)):
            raise NotReady(f"all {MAX_WORKERS} read workers are busy")
        try:
            if access.out_of_time():
                raise NotReady("no time was left to read")
            # On a slow machine, loading can outlast a turn. Killing the server for that would leave every turn cold.
            loaded = self._loaded.get(hatch, set())
            results = self._server.ask(
                request, access.stop_at, 0 if functions <= loaded else MAX_LOADING_S, descriptors
            )
            self._loaded = {hatch: loaded | functions}
        finally:
            self._room.release()
        return list(map(_outcome, results))

    def close(self) -> None:
        self._server.close()


def _outcome(result: Mapping[str, Any]) -> Finding | Skip:
    if "failed" in result:
        raise WorkerError(result["failed"])
    if "skipped" in result:
        return Skip(result["skipped"])
    return Finding(**{**result, "passages": tuple(Passage(*passage) for passage in result["passages"])})
