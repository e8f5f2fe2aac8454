"""A person's past turns, with the commands and reads that the agent made and how each ended."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...execution.evidence.history import text_of, tool_calls
from ...execution.history.export import open_history
from ...execution.history.rows import Damaged, Session
from ...execution.installed.own_words import own_words
from ...planner.routines.results import output_of
from ..replay.history import NOT_A_PERSON, is_no_job, latest_ids

_SUBJECTS = {"terminal": "command", "read_file": "path", "skill_view": "name"}
_MAX_RUNS = 300
_MAX_SEEN_CHARS = 2_000_000


class MadeCall(NamedTuple):
    tool: str
    subject: str
    """The command, the path or the skill's name."""
    ok: bool
    was_refused: bool
    """A guard or the gate stopped it, which says nothing of the command."""
    seen: "SeenText"

    def came_from_a_result(self, text: str) -> bool:
        return self.seen.holds(text)


class SeenText(NamedTuple):
    """The results that a conversation had been given before a call."""

    session: "_Results"
    number: int

    def holds(self, text: str) -> bool:
        return self.session.is_partial or any(text in result for result in self.session.texts[: self.number])


@dataclass
class _Results:
    texts: list[str] = field(default_factory=list)
    chars: int = 0
    is_partial: bool = False

    def add(self, text: str) -> None:
        self.chars += len(text)
        self.is_partial |= self.chars > _MAX_SEEN_CHARS
        self.texts += [] if self.is_partial else [text]


@dataclass
class TaughtTurn:
    session: str
    is_scheduled: bool
    request: str
    calls: list[MadeCall] = field(default_factory=list)


def past_turns(path: Path) -> Iterator[TaughtTurn]:
    """Use each at once: it refers to all that its conversation was given."""
    latest_runs = latest_ids(path, lambda id: not is_no_job(id), _MAX_RUNS)
    for session in open_history(path).sessions(lambda id: is_no_job(id) or id in latest_runs):
        if not isinstance(session, Damaged) and session.row.source not in (*NOT_A_PERSON, "webhook"):
            yield from _turns(session)


def _turns(session: Session) -> Iterator[TaughtTurn]:
    results, turn = _Results(), None
    asked: dict[str, tuple[str, str, SeenText]] = {}
    for row in session.messages:
        if isinstance(row, Damaged):
            results.is_partial = True
            continue
        text = text_of(row.content)
        if row.role == "user":
            yield from [turn] if turn else []
            turn = TaughtTurn(session.row.id, session.row.source == "cron", own_words(text))
            # A briefing, an attachment or a quoted message is not the user's own either.
            results.add((text_of(row.api_content) or text).replace(turn.request, "", 1))
        elif row.role == "assistant" and row.tool_calls:
            seen = SeenText(results, len(results.texts))
            asked = {
                id: (tool, " ".join(str(arguments.get(_SUBJECTS[tool], "")).split()), seen)
                for id, tool, arguments in tool_calls(row.model_dump())
                if tool in _SUBJECTS
            }
        elif row.role == "tool":
            if turn and (call := asked.get(str(row.tool_call_id))):
                tool, subject, seen = call
                was_refused = tool == "terminal" and ('"exit_code"' not in text or '"exit_code": -1' in text)
                turn.calls.append(
                    MadeCall(
                        tool, subject, text.startswith("{") and not output_of(tool, text).failure, was_refused, seen
                    )
                )
            results.add(text)
    yield from [turn] if turn else []
