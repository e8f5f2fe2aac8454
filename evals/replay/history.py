"""Past turns, one at a time: what was asked, where, and which calls the agent made."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...execution.evidence.briefings import Item, locate
from ...execution.evidence.history import Holding, holdings_of, text_of, tool_calls
from ...execution.history.export import open_history
from ...execution.history.rows import Damaged, MessageRow, Session, SessionRow
from ...execution.installed.own_words import own_words
from ...execution.scoring.calls import AgentCall
from ...execution.storage.recent import Recent
from ...execution.turn.turn_receipt import MAX_CALLS
from ...policy.authority.traffic import CHAT, traffic_of

MAX_DAMAGE_NAMED = 5
MAX_REMEMBERED_TURNS = 4_000
NOT_A_PERSON = ("subagent", "curator")
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT")
_SUMMARY_END = "respond to the message below, not the summary above ---"
# Hermes says these in the user's role to keep a turn going.
_NUDGES = (
    "[System: ",
    "You just executed tool calls but returned an",
    "Continue from the compressed conversation context above.",
    "You've reached the maximum number of tool-calling iterations",
    "[Your active task list was preserved",
)


@dataclass
class PastTurn:
    session: str
    platform: str
    cwd: str | None
    """None where Hermes recorded none, as for messaging and cron."""
    time: float | None
    request: str
    """The user's own words, not redacted."""
    briefed: list[Item]
    """What the layer handed to the model at the time."""
    starts_afresh: bool
    """The conversation held nothing from earlier turns: it had just begun, or had been compressed."""
    calls: list[AgentCall] = field(default_factory=list)
    model_calls: int = 0
    chars: int = 0
    """What the agent's messages and the tools' results added to the conversation."""
    holdings: list[Holding] = field(default_factory=list)
    """The files that the agent read or wrote."""


def is_no_job(session_id: str) -> bool:
    return not session_id.startswith("cron_")


def latest_ids(path: Path, wanted: Callable[[str], bool], count: int) -> set[str]:
    """Of the last sessions that are wanted. None of their messages is read."""
    ids = deque[str](maxlen=count)

    def note(id: str) -> bool:
        ids.extend([id] * wanted(id))
        return False

    deque(open_history(path).sessions(note), maxlen=0)
    return set(ids)


class History:
    """Iterate over it for the turns of a state.db or an export, in order within each session."""

    def __init__(self, path: Path) -> None:
        self._source = open_history(path)
        self.path = path
        self.skipped: Counter[str] = Counter()
        self.damage: list[str] = []
        """Where the first few damaged rows are."""
        self._seen: Recent[tuple[str, bool]] = Recent(MAX_REMEMBERED_TURNS)

    @property
    def progress(self) -> float:
        return self._source.progress

    def __iter__(self) -> Iterator[PastTurn]:
        return self.of(lambda id: True)

    def latest_chat(self, sessions: int) -> Iterator[PastTurn]:
        """The turns of the last conversations with people."""
        ids = latest_ids(self.path, is_no_job, sessions)
        return (turn for turn in self.of(ids.__contains__) if traffic_of(turn.platform) == CHAT)

    def of(self, wanted: Callable[[str], bool]) -> Iterator[PastTurn]:
        """The turns of the sessions whose id is wanted. The others cost next to nothing."""
        for session in self._source.sessions(wanted):
            if isinstance(session, Damaged):
                self._note_damage(session)
            elif session.row.source in NOT_A_PERSON:
                self.skipped["subagent_sessions"] += 1
            else:
                yield from self._turns(session)

    def _turns(self, session: Session) -> Iterator[PastTurn]:
        current: _OpenTurn | None = None
        afresh = True
        for row in session.messages:
            if isinstance(row, Damaged):
                self._note_damage(row)
                if row.role == "user":
                    yield from self._finished(current, session.row)
                if row.role != "tool":  # Else the turn's calls are not all known, or would go to the wrong request.
                    current = None
                continue
            if row.active is False and not row.compacted:  # The user took it back.
                continue
            text = text_of(row.content)
            if row.role != "tool" and text.startswith(_SUMMARIES):
                yield from self._finished(current, session.row)
                current, afresh = None, True
                if not (text := text.partition(_SUMMARY_END)[2].strip()):
                    continue
            if row.role == "user" and not text.startswith(_NUDGES):
                yield from self._finished(current, session.row)
                current, afresh = _OpenTurn(session.row, row, text, afresh), False
            elif current:
                current.add(row)
        yield from self._finished(current, session.row)

    def _finished(self, current: "_OpenTurn | None", session: SessionRow) -> Iterator[PastTurn]:
        if current and not current.turn.model_calls:
            self.skipped["unanswered_turns"] += 1
        elif current and self._is_copy(current, session):
            self.skipped["copied_turns"] += 1
        elif current:
            yield current.turn

    def _is_copy(self, current: "_OpenTurn", session: SessionRow) -> bool:
        """Compression and branching store kept turns again, in the same session or in a child of it."""
        keys = [hash((name, current.fingerprint)) for name in (session.id, session.parent_session_id) if name]
        earlier = [seen for seen in map(self._seen.get, keys) if seen]
        for key in keys:
            self._seen.obtain(key, lambda: (session.id, current.compacted))
        return any(where != session.id or compacted for where, compacted in earlier)

    def _note_damage(self, damaged: Damaged) -> None:
        self.skipped["damaged_rows"] += 1
        if len(self.damage) < MAX_DAMAGE_NAMED:
            self.damage.append(damaged.place)


class _OpenTurn:
    def __init__(self, session: SessionRow, row: MessageRow, text: str, afresh: bool) -> None:
        briefed = [item for found in locate(text_of(row.api_content)) for item in found.items]
        self.turn = PastTurn(
            session.id, session.source or "unknown", session.cwd, row.timestamp, own_words(text), briefed, afresh
        )
        self.compacted = bool(row.compacted)
        self.fingerprint = hash(text)
        self._asking: dict[str, tuple[str, dict[str, Any]]] = {}

    def add(self, row: MessageRow) -> None:
        turn = self.turn
        turn.chars += len(text_of(row.content))
        if row.role == "assistant":
            turn.model_calls += 1
            calls = list(tool_calls(row.model_dump()))
            self._asking = {call: (tool, arguments) for call, tool, arguments in calls}
            if turn.model_calls == 1:
                self.fingerprint = hash((self.fingerprint, text_of(row.content), *(call[0] for call in calls)))
            turn.calls += [AgentCall.of(tool, arguments, turn.model_calls) for _, tool, arguments in calls]
            del turn.calls[MAX_CALLS:]
        elif row.role == "tool" and (call := self._asking.get(str(row.tool_call_id))):
            turn.holdings += holdings_of(*call, vars(row))
            del turn.holdings[:-MAX_CALLS]
