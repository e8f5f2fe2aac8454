"""The worker's side of the pipe. It is told its grant, confines itself, then answers one line for each wave."""

import codecs
import fcntl
import json
import os
import pkgutil
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

from ...policy.scope import Scope
from . import confine
from .protocol import Access, Finding, Skip

Read = Callable[[dict[str, Any], Access], Finding]
SIDE_BY_SIDE = 8


def serve(functions: Mapping[str, str], lifeline: int, idle_s: float) -> NoReturn:
    _die_with_parent(lifeline)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # A reader's stray print must not reach the pipe.
    # Nothing can be imported once the worker is confined.
    readers: dict[str, Read] = {name: pkgutil.resolve_name(function) for name, function in functions.items()}
    codecs.lookup("utf-8-sig")
    threading.stack_size(1 << 20)
    lock_down = confine.prepare()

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
        running = [threads.submit(_run, readers[name], arguments, access) for name, arguments in wave["tasks"]]
        print(json.dumps({"results": [task.result() for task in running]}), file=replies, flush=True)


def _die_with_parent(lifeline: int) -> None:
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
