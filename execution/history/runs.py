"""Reads a session of a scheduled job as a run: what the model was given, and its first turn's calls and answer."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from ...planner.routines.results import digest
from ...planner.routines.runs import Handling, Run, is_own
from ...planner.routines.timestamps import Period
from ...planner.routines.wording import UNKNOWN_HOME, Place
from ..evidence.history import text_of
from ..installed.verdicts import is_silence
from .export import Source
from .rows import Damaged, MessageRow, Session, SessionRow, calls_in

_UNKNOWN_DIRECTORY = "/~job"
_AFTER_THE_IDENTITY = "You run on Hermes Agent"
_AFTER_THE_CONTEXT = re.compile(r"\n(?:## Skills.*\nBefore replying|═|Active Hermes profile|Conversation started:)|\Z")
# Hermes stores these in the model's role when it gave no answer.
_NO_ANSWER = (
    "(empty)",
    "I apologize, but I encountered repeated errors",
    "Operation interrupted",
    "Your request was not processed.",
    "This turn did not complete.",
)
_GREETING_NOTE = re.compile(r"\[System note: This is the user's very first message.*\]", re.DOTALL)
_QUARTER_HOUR_S = 900


def runs_of(
    history: Source, sessions: Collection[str], handlings: Mapping[str, Handling] | None = None
) -> Iterator[tuple[Run, SessionRow]]:
    """Those of these sessions that can be read whole, oldest first."""
    for session in history.sessions(sessions.__contains__, by_time=True) if sessions else ():
        if not isinstance(session, Damaged) and (run := run_of(session, (handlings or {}).get(session.row.id, ""))):
            yield run, session.row


def run_of(session: Session, handling: Handling = "") -> Run | None:
    """A session as a run, or None if it cannot be read whole."""
    rows: list[MessageRow] = []
    for row in session.messages:
        if isinstance(row, Damaged):
            return None
        if row.role == "user" and rows and _answer_in(rows[-1]) and not text_of(row.content).startswith("[System: "):
            break
        rows += [row] * (row.role in ("user", "assistant", "tool"))
    if not rows or rows[0].role != "user":
        return None
    message, answer, calls = text_of(rows[0].content), _answer_in(rows[-1]), calls_in(rows)
    if (handling or any(map(is_own, calls))) and not rows[-1].finish_reason:
        answer = None  # A step's result must not be lost to a notice of failure that the list above lacks.
    added = _GREETING_NOTE.sub("", text_of(rows[0].api_content).replace(message, "")).strip()
    started = session.row.started_at or rows[0].timestamp or 0
    context, place = _surroundings(session.row.system_prompt or "")
    if not handling and session.row.api_call_count == 0 and calls and answer and all(map(is_own, calls)):
        handling = "answered"  # As in a history from another machine, which comes without the routines' store.
    return Run(
        session=session.row.id,
        period=Period(started, max(started, rows[-1].timestamp or 0), _offset(session.row.id, started)),
        setting=digest(session.row.model, context),
        place=place,
        message=message,
        added=added and digest(added),
        calls=calls,
        answer=answer,
        is_silent=bool(answer and is_silence(answer)),
        handling=handling,
    )


def _answer_in(row: MessageRow) -> str | None:
    text = text_of(row.content).strip() if row.role == "assistant" and not row.tool_calls else ""
    return text if text and not text.startswith(_NO_ANSWER) else None


@lru_cache(maxsize=16)
def _surroundings(system: str) -> tuple[str, Place]:
    """A digest of SOUL.md and of the project's context files, as the system prompt holds them; and where it runs."""

    def stated(label: str) -> str:
        return system.rpartition(f"\n{label}: ")[2].partition("\n")[0] if f"\n{label}: " in system else ""

    system = f"\n{system}"
    project = system.partition("\n# Project Context\n")[2]
    identity = system.partition(_AFTER_THE_IDENTITY)[0] if _AFTER_THE_IDENTITY in system else ""
    place = Place("/", "/", stated("User home directory") or UNKNOWN_HOME)
    directory = place.resolve(stated("Current working directory") or _UNKNOWN_DIRECTORY)
    return digest(identity, _AFTER_THE_CONTEXT.split(project, 1)[0]), Place(directory, directory, place.home)


def _offset(session: str, started: float) -> int:
    """The operator's offset from UTC. A cron session's id ends in their local time, even in a copied history."""
    with suppress(ValueError):
        ahead = datetime.fromisoformat(session[-15:].replace("_", "T")).replace(tzinfo=UTC).timestamp() - started
        offset = round(ahead / _QUARTER_HOUR_S) * _QUARTER_HOUR_S
        if abs(offset) <= 14 * 3_600 and abs(ahead - offset) < 120:
            return offset
    ahead_here = datetime.fromtimestamp(started).astimezone().utcoffset()
    return int(ahead_here.total_seconds()) if ahead_here else 0
