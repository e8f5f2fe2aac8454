"""The person who typed the command, and who may still be at the terminal."""

import os
import select
import sys
import termios

from ...execution.receipts.actor import SENDER
from ...execution.receipts.actor import operator as operator
from .output import many_lines


def own_name() -> str:
    """How the person calls us, for the commands that we suggest."""
    return "/planner" if SENDER else "hermes planner"


def is_at_terminal() -> bool:
    """Whether a person can be asked. A background job has the terminal too, but would be stopped for reading it."""
    try:
        return os.isatty(0) and os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def tell(text: str) -> None:
    """Prints progress on standard error, which leaves standard output to the result."""
    print(many_lines(text), file=sys.stderr, flush=True)


def ask(question: str, seconds: float) -> str | None:
    """What was typed in answer, or None if nobody answered in time."""
    termios.tcflush(0, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    print(many_lines(question), end=" ", file=sys.stderr, flush=True)
    if not select.select([0], [], [], max(seconds, 0))[0]:
        tell("")
        return None
    return sys.stdin.readline().strip() or None
