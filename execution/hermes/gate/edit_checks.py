"""Prepares Hermes's file tools for an edit that the gate lets through."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ...installed import internals

_NO_READ_NEEDED = "HERMES_DISABLE_FILE_STATE_GUARD"


def turn_off_linters() -> str | None:
    """For the rest of the process. If that cannot be done, gives the reason why the edit must not run.

    Hermes's linters and language servers are not confined, and run what the project's files name: `npx tsc` runs a
    `bin` from package.json. Hermes has no switch for the linters, so this is a patch. Its own syntax checks stay.
    """
    try:
        internals.linters.get().clear()
        internals.language_servers.get()
    except internals.Missing as error:
        return f"not run, since the write gate cannot turn off this Hermes's unconfined checks after an edit ({error})"
    vars(sys.modules["agent.lsp"])["get_service"] = lambda: None
    return None


@contextmanager
def overwrite_as_shown() -> Iterator[None]:
    """Later releases overwrite no file that the task has not read, lest something be lost unseen.

    Use it only where a person saw the diff, and the gate has checked that the file is still as it was then.
    """
    was_set = _NO_READ_NEEDED in os.environ
    os.environ.setdefault(_NO_READ_NEEDED, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(_NO_READ_NEEDED, None)
