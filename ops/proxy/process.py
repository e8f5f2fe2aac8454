"""One run of a stdio server, under its guard."""

import asyncio
import json
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from .launch import Launch

Message = dict[str, Any]

_GUARD = str(Path(__file__).with_name("guard.py"))
_MAX_MESSAGE_BYTES = 64 * 2**20


def encode(message: Message) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def parse_message(text: bytes) -> Message | None:
    """None for what is not a JSON-RPC message."""
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict) or not isinstance(message.get("id", 0), int | str):
        return None
    if "method" in message:
        is_sound = isinstance(message["method"], str) and isinstance(message.get("params") or {}, dict)
    else:
        is_sound = "id" in message and isinstance(message.get("error", message.get("result")), dict)
    return message if is_sound else None


class ServerProcess:
    def __init__(self, guard: asyncio.subprocess.Process, lifeline: int) -> None:
        assert guard.stdin and guard.stdout
        self._guard, self._input, self._output = guard, guard.stdin, guard.stdout
        self._lifeline = os.fdopen(lifeline, "wb")
        self.pid = guard.pid
        self.started = time.monotonic()

    @classmethod
    async def start(cls, name: str, launch: Launch, log: Path) -> Self:
        log.parent.mkdir(exist_ok=True)
        with log.open("a", encoding="utf-8") as errors:
            print(f"\n===== [{time.strftime('%F %T')}] the shared proxy starts {name!r} =====", file=errors, flush=True)
            watched, lifeline = os.pipe()
            try:
                guard = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-I", "-S", _GUARD, str(watched), *launch.argv),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=errors,
                    env=dict(launch.env),
                    cwd=Path.home(),
                    pass_fds=[watched],
                    start_new_session=True,
                    limit=_MAX_MESSAGE_BYTES,
                )
            except BaseException:
                os.close(lifeline)
                raise
            finally:
                os.close(watched)
        return cls(guard, lifeline)

    @property
    def is_open(self) -> bool:
        return not self._lifeline.closed

    def send(self, message: Message) -> None:
        if not self._input.is_closing():
            self._input.write(encode(message) + b"\n")

    async def messages(self) -> AsyncIterator[Message]:
        """Ends when the server does, or when it sends a line over the limit."""
        with suppress(ValueError):
            while line := await self._output.readline():
                if message := parse_message(line):  # Some servers print a banner.
                    yield message

    def close(self) -> None:
        """End the server's input. The guard sees to the rest."""
        self._input.close()
        self._lifeline.close()

    async def wait(self) -> None:
        while await self._output.read(2**16):
            pass
        await self._guard.wait()
