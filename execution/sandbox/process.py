"""The parent's side of one worker."""

import json
import os
import selectors
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ...planner.errors import PlannerError
from ..launch import bare_command, bare_environment

MAX_REPLY_BYTES = 32 << 20
MAX_LOADING_S = 10


class WorkerError(PlannerError):
    pass


class NotReady(WorkerError):
    """The workers are busy or still loading. Nothing is broken, and the next turn may find one."""


class Worker:
    """Starts loading at once, and reads nothing until it has been confined to a grant."""

    def __init__(self, functions: Mapping[str, str], idle_s: float) -> None:
        self.functions = functions
        self.in_use = threading.Lock()
        self._confined = False
        self._idle_s = idle_s
        self._started = self._last_used = time.monotonic()
        lifeline, held_end = os.pipe()
        self._lifeline = os.fdopen(held_end, "wb")
        self._hatch, hatch = socket.socketpair()
        self._hatch.shutdown(socket.SHUT_RD)
        setup = {"functions": functions, "lifeline": lifeline, "hatch": hatch.fileno(), "idle_s": idle_s}
        try:
            self._process = subprocess.Popen(
                bare_command("hermes_planner.execution.sandbox.worker:serve", **setup),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[lifeline, hatch.fileno()],
                cwd="/",
                env=bare_environment(),
                start_new_session=True,
            )
        finally:
            os.close(lifeline)
            hatch.close()
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        os.set_blocking(self._requests.fileno(), False)
        # Not in `stop`: an idle worker exits by itself, and one stuck in a dead mount only when the kernel lets it.
        threading.Thread(target=self._process.wait, name="planner-reap", daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def is_usable(self) -> bool:
        """False also while it is being killed, and just before it would exit for being idle."""
        is_running = not self._lifeline.closed and self._process.poll() is None
        return is_running and time.monotonic() - self._last_used < 0.9 * self._idle_s

    def confine(self, grant: Mapping[str, Any], give_up_at: float) -> None:
        """On a slow machine, loading can outlast a turn. Killing the worker for that would leave every turn cold."""
        if self._confined:
            return
        if not self._has_loaded(give_up_at) and time.monotonic() - self._started < MAX_LOADING_S:
            raise NotReady("the read worker is still loading")
        self.ask(grant, give_up_at)
        self._confined = True

    def ask(self, message: Mapping[str, Any], give_up_at: float, descriptors: Sequence[int] = ()) -> dict[str, Any]:
        """One line out and one back. After any failure the worker is gone."""
        self._last_used = time.monotonic()
        try:
            if descriptors:
                socket.send_fds(self._hatch, [b"."], descriptors)
                message = {**message, "descriptors": len(descriptors)}
            reply: dict[str, Any] = json.loads(self._exchange(json.dumps(message).encode() + b"\n", give_up_at))
            if "error" in reply:
                raise WorkerError(f"the read worker stopped: {reply['error']}")
        except BaseException:
            self.stop()
            raise
        if reply.get("stuck"):
            self.stop()
        return reply

    def stop(self) -> None:
        self._lifeline.close()  # First, since that also ends a program that the worker started.
        self._process.kill()
        self._hatch.close()

    def _has_loaded(self, give_up_at: float) -> bool:
        """The worker says so with a space, which then stands harmlessly before its first reply."""
        with selectors.PollSelector() as pipes:
            pipes.register(self._replies, selectors.EVENT_READ)
            # The rest of the time is for the reads.
            return bool(pipes.select(0.8 * (give_up_at - time.monotonic())))

    def _exchange(self, unsent: bytes, give_up_at: float) -> bytearray:
        reply = bytearray()
        with selectors.PollSelector() as pipes:
            pipes.register(self._requests, selectors.EVENT_WRITE)
            pipes.register(self._replies, selectors.EVENT_READ)
            while not reply.endswith(b"\n"):
                ready = [key.fileobj for key, _ in pipes.select(give_up_at - time.monotonic())]
                if not ready:
                    raise WorkerError("the read worker did not answer in time")
                if self._replies in ready:
                    chunk = self._replies.read(1 << 16)
                    reply += chunk
                    if not chunk or len(reply) > MAX_REPLY_BYTES:
                        raise WorkerError("the read worker's answer is too large" if chunk else "the read worker died")
                elif not (unsent := unsent[self._requests.write(unsent) or 0 :]):
                    pipes.unregister(self._requests)
        return reply
