"""Whether a session is in use or at work, judged from outside it. CPU time and screen output prove neither."""

from math import inf
from typing import NamedTuple

from ...planner.errors import PlannerError
from . import programs, sockets
from .history import LONGEST_REQUEST_S, SessionHistory
from .processes import Process
from .scan import Hermes, ProcessScan


class Activity(NamedTuple):
    idle: float | None
    """Seconds since the last input, message or answer. None if that cannot be known."""
    last: str
    """What ended the previous pause."""
    busy: str | None
    """Why it must be left alone, however long it has been idle."""


class ActivityCheck:
    def __init__(self, scan: ProcessScan, now: float) -> None:
        self._scan = scan
        self._now = now
        since = min((each.process.started for each in scan.hermes), default=now)
        backends = {each.process.environment.get("TERMINAL_ENV") for each in scan.hermes}
        self._history = SessionHistory(scan.home, since, backends)

    def activity(self, session: Hermes) -> Activity:
        typed = session.process.last_input()
        if typed is None:
            return Activity(None, "", "it has no terminal that would show its input")
        try:
            conversations = self._history.conversations_of(session, typed)
        except PlannerError as error:
            return Activity(None, "", str(error))
        stored = max((conversation.last_message for conversation in conversations), default=0)
        idle = max(self._now - max(typed, stored), 0)
        last = "a new message" if stored > typed else "input"
        open_turns = [self._now - each.last_message for each in conversations if each.is_mid_turn]
        busy = self._working_child(session)
        # With a terminal backend such as Docker or SSH, a background command is no child of the session.
        if not busy and any(each.remote_command_started >= session.process.started for each in conversations):
            busy = "at work: a background command may still run in its terminal backend"
        # A connection that outlasts a finished turn by so long is only being kept for reuse.
        connections_count = open_turns or idle < LONGEST_REQUEST_S or not self._history.exists()
        if not busy and connections_count:
            pauses = [pause for process in session.own_processes for pause in self._pauses(process)]
            pause = min((each for each in pauses if each is not None), default=inf)
            # In the middle of a turn, what has come so far may be only the start of the answer.
            may_be_mid_turn = open_turns or not conversations
            if None in pauses or (may_be_mid_turn and pause < LONGEST_REQUEST_S):
                busy = "at work: a model request may be in flight"
            elif pause < idle:
                idle, last = pause, "an answer from the model"
        if not busy and any(age < LONGEST_REQUEST_S for age in open_turns):
            busy = "at work: Hermes's history shows an unfinished turn"
        return Activity(idle, last, busy)

    def _working_child(self, session: Hermes) -> str | None:
        scan = self._scan
        heads = {branch.head.pid for branch in session.branches}
        children = [child for own in session.own_processes for child in scan.table.children(own)]
        working = [
            *(branch.head if branch.role == "work" else branch.keeps for branch in session.branches),
            *(child for child in children if child.pid not in heads and not scan.is_proxy(child)),
        ]
        child = next(filter(None, working), None)
        return f"at work: it runs pid {child.pid} ({programs.shown(child.argv)[:60]})" if child else None

    def _pauses(self, process: Process) -> list[float | None]:
        """For each connection that may lead to a model, the seconds since its answer. None if one may be due."""
        # Model calls block a thread. What an event loop watches is a stream from an HTTP MCP server.
        if not (held := process.blocking_sockets()):
            return []
        if not any(tables := [process.text("net/tcp"), process.text("net/tcp6")]):
            return [None]  # They are denied: even an empty table has a heading.
        # A remote server closes an unused connection itself, and under TLS its last word need not be an answer.
        return [
            each.quiet_since_answer() if each.address == each.remote_address else None
            for each in sockets.connections(*tables)
            if each.inode in held and each.remote_port != self._scan.proxy_port
        ]
