"""Whether a session is in use or at work, judged from outside it. CPU time and screen output prove neither."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from . import programs
from .history import History, HistoryError
from .processes import Process
from .survey import Hermes, Survey
from .terminal import last_input

# Hermes's own time limit for a model request. A turn that has been silent for longer has failed or waits for a person.
LONGEST_STEP_S = 30 * 60
_ESTABLISHED, _CONNECTING = "01", "02"


class Activity(NamedTuple):
    idle: float | None
    """Seconds since the last input or message. None if that cannot be known."""
    last: str
    """What ended the previous pause."""
    busy: str | None
    """Why it must be left alone, however long it has been idle."""


class Observer:
    def __init__(self, survey: Survey, now: float) -> None:
        self._survey = survey
        self._now = now
        self._history = History(survey.home, min((each.process.started for each in survey.hermes), default=now))

    def activity(self, session: Hermes) -> Activity:
        typed = last_input(session.process)
        if typed is None:
            return Activity(None, "", "it has no terminal that would show its input")
        try:
            conversations = self._history.conversations_of(session)
        except HistoryError as error:
            return Activity(None, "", str(error))
        stored = max((conversation.last_message for conversation in conversations), default=0)
        idle = max(self._now - max(typed, stored), 0)
        open_turns = [self._now - each.last_message for each in conversations if each.is_mid_turn]
        busy = self._working_child(session)
        # A connection that outlasts a finished turn by so long is only being kept for reuse.
        may_be_waiting = open_turns or idle < LONGEST_STEP_S or not self._history.exists()
        if not busy and may_be_waiting and any(map(self._has_request_open, session.own_processes)):
            busy = "at work: a model request may be in flight"
        if not busy and any(age < LONGEST_STEP_S for age in open_turns):
            busy = "at work: Hermes's history shows an unfinished turn"
        return Activity(idle, "a new message" if stored > typed else "input", busy)

    def _working_child(self, session: Hermes) -> str | None:
        survey = self._survey
        heads = {branch.head.pid for branch in session.branches}
        children = [child for own in session.own_processes for child in survey.table.children(own)]
        working = [
            *(branch.head if branch.role == "work" else branch.keeps for branch in session.branches),
            *(child for child in children if child.pid not in heads and not survey.is_proxy(child)),
        ]
        child = next(filter(None, working), None)
        return f"at work: it runs pid {child.pid} ({programs.shown(child.argv)[:60]})" if child else None

    def _has_request_open(self, process: Process) -> bool:
        sockets = {file[8:-1] for file in process.files.values() if file.startswith("socket:[")}
        # Model calls block a thread. What an event loop watches is a stream from an HTTP MCP server.
        sockets -= set(_watched_sockets(process))
        tables = [process.text("net/tcp"), process.text("net/tcp6")]
        if not any(tables):  # Even an empty table has a heading, so these were denied.
            return bool(sockets)
        rows = (line.split() for table in tables for line in table.splitlines()[1:])
        return any(
            row[9] in sockets
            and row[3] in (_ESTABLISHED, _CONNECTING)
            and int(row[2].rpartition(":")[2], 16) != self._survey.proxy_record.get("port")
            for row in rows
        )


def _watched_sockets(process: Process) -> Iterator[str]:
    for number, file in process.files.items():
        if file == "anon_inode:[eventpoll]":
            for watched in re.findall(r"^tfd: *(\d+)", process.text(f"fdinfo/{number}"), re.MULTILINE):
                yield process.files.get(int(watched), "")[8:-1]
