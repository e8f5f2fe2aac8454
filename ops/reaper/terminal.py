"""What a process's terminal tells about the person at it."""

import os
import re
import termios
from contextlib import suppress

from .processes import Process

_TERMINAL = re.compile(r"/dev/(pts/\d+|tty[A-Za-z]*\d+)")
_ACCESS_TIME_STEP_S = 8


def terminal_of(process: Process) -> str | None:
    found = _TERMINAL.fullmatch(process.link("fd/0"))
    return found[1] if found else None


def last_input(process: Process) -> float | None:
    """The latest moment at which something may have been typed. Output and CPU time do not move it."""
    with suppress(OSError):
        if terminal_of(process):
            accessed = os.stat(process.path("fd/0")).st_atime
            # The kernel records only the first input of each step.
            return max(process.started, (accessed // _ACCESS_TIME_STEP_S + 1) * _ACCESS_TIME_STEP_S)
    return None


def is_at_a_prompt(process: Process) -> bool:
    """Hermes's chat reads every key itself, Ctrl-C included. Its services and menus leave that to the terminal."""
    with suppress(OSError, termios.error):
        # In the background, the terminal's mode is some other program's.
        if terminal_of(process) and process.is_in_foreground:
            with open(os.open(process.path("fd/0"), os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb") as terminal:
                local_modes = termios.tcgetattr(terminal)[3]
            return not local_modes & (termios.ICANON | termios.ISIG)
    return False
