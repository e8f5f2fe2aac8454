"""Starts a Hermes of our own, and speaks to it over the TUI gateway's JSON-RPC."""

import itertools
import json
import queue
import tempfile
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from ...planner.errors import PlannerError
from .. import processes
from ..launch import python_command

Message = dict[str, Any]
GATEWAY = tuple(python_command("-m", "tui_gateway.entry"))
EXIT_WAIT_S = 5
_METHOD_NOT_FOUND = -32601


class GatewayError(PlannerError):
    pass


class OutOfTime(Exception):
    pass


class Gateway:
    """A running Hermes. On leaving the context, the process and all that it started are gone."""

    def __init__(self, folder: Path, environment: Mapping[str, str], command: Sequence[str] = GATEWAY) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = processes.start(
            command, env=environment, cwd=folder, stdin=processes.PIPE, stdout=processes.PIPE, stderr=self._errors
        )
        self._root = psutil.Process(self._process.pid)
        self._incoming: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._events: deque[Message] = deque()
        self._ids = itertools.count(1)
        self._writing = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def call(self, method: str, give_up_at: float, **params: Any) -> Message:
        number = next(self._ids)
        # A long prompt fills the pipe, and a Hermes that has hung would never empty it.
        request = {"id": number, "method": method, "params": params}
        threading.Thread(target=self._send, args=(request,), daemon=True).start()
        while (message := self._receive(give_up_at)).get("id") != number:
            if message.get("method") == "event":
                self._events.append(message)
        if "error" in message:
            raise GatewayError(f"Hermes refused {method}: {message['error'].get('message')}")
        return dict(message["result"])

    def reply(self, id: object, result: Message) -> None:
        self._send({"id": id, "result": result})

    def decline(self, id: object, method: str) -> None:
        reason = f"hermes-planner does not understand {method} requests, and declines this one"
        self._send({"id": id, "error": {"code": _METHOD_NOT_FOUND, "message": reason}})

    def next_event(self, seconds: float) -> Message | None:
        with suppress(OutOfTime):
            message = self._events.popleft() if self._events else self._receive(time.monotonic() + seconds)
            if message.get("method") == "event":
                return dict(message["params"])
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Hermes's children have sessions of their own, so no signal to its group would reach them.
        started = self._descendants()
        try:
            self._process.terminate()
            self._root.wait(EXIT_WAIT_S)
        except psutil.TimeoutExpired:
            pass
        finally:
            started += self._descendants()
            self._process.kill()
            self._process.wait()
            for process in started:
                with suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(started, timeout=0.2)
            self._errors.close()

    def _descendants(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return self._root.children(recursive=True)
        return []

    def _receive(self, give_up_at: float) -> Message:
        try:
            message = self._incoming.get(timeout=max(give_up_at - time.monotonic(), 0))
        except queue.Empty:
            raise OutOfTime from None
        if message is None:
            self._incoming.put(None)
            self._errors.seek(0)
            cause = processes.Finished(self._process.poll() or 0, b"", self._errors.read()).cause
            raise GatewayError(f"Hermes ended unexpectedly: {cause}")
        return message

    def _send(self, message: Message) -> None:
        assert self._process.stdin
        with self._writing, suppress(OSError, ValueError):  # The reader reports a Hermes that has ended.
            self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._process.stdin.flush()

    def _read(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            try:
                message = json.loads(line)
            except ValueError:  # Another plugin's print.
                continue
            if isinstance(message, dict) and "method" in message and message.get("id") is not None:
                message = _as_event(message)
            if isinstance(message, dict):
                self._incoming.put(message)
        self._incoming.put(None)


def _as_event(request: Message) -> Message:
    """Gives a later release's JSON-RPC request the form of 0.19.0's event. `reply_to` tells the two apart."""
    event = {"type": f"{request['method']}.request", "payload": request.get("params"), "reply_to": request["id"]}
    return {"method": "event", "params": event}
