"""Reads Hermes's history as turns: what was asked, where, and which calls the agent made."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...planner.calls import Call
from ...policy.authority.ladder import CHAT, traffic_of
from ..evidence.briefings import Item, locate
from ..evidence.history import Holding, holdings_of, text_of
from ..installed.own_words import own_words
from ..storage.recent import Recent
from .export import Source
from .rows import Damaged, MessageRow, Session, SessionRow, Wanted, calls_in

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


@dataclass(frozen=True)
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
    calls: tuple[Call, ...]
    model_calls: int
    chars: int
    """What the agent's messages and the tools' results added to the conversation."""
    holdings: list[Holding]
    """The files that the agent read or wrote."""
    shown: str | None
    """What the model saw since the turn before, besides the request and its calls' results. None if some is lost."""


class History:
    """The turns of a state.db or an export, with a count of what had to be skipped."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.skipped: Counter[str] = Counter()
        self.damage: list[str] = []
        """Where the first few damaged rows are."""
        self._seen: Recent[tuple[str, bool]] = Recent(MAX_REMEMBERED_TURNS)

    def turns(self, wanted: Wanted = lambda id: True) -> Iterator[PastTurn]:
        """The turns of the wanted sessions, in order within each. The other sessions cost next to nothing."""
        for session in self.source.sessions(wanted):
            if isinstance(session, Damaged):
                self._note_damage(session)
            elif session.row.source in NOT_A_PERSON:
                self.skipped["subagent_sessions"] += 1
            else:
                yield from self._turns(session)

    def latest_chat(self, wanted: Wanted, sessions: int, turns: int) -> Iterator[PastTurn]:
        """The last turns of the last conversations with people. They come without results, which would fill memory."""
        ids = set(deque(filter(wanted, self.source.ids_by_time()), sessions))
        chat = (turn for turn in self.turns(ids.__contains__) if traffic_of(turn.platform) == CHAT)
        bare = (replace(t, shown=None, calls=tuple(call._replace(result=None) for call in t.calls)) for t in chat)
        return iter(deque(bare, turns))

    def _turns(self, session: Session) -> Iterator[PastTurn]:
        afresh, shown = True, list[str | None]()
        for rows in self._groups(session):
            first, answers = rows[0], [row for row in rows if isinstance(row, MessageRow) and row.role == "assistant"]
            sound = [row for row in rows if isinstance(row, MessageRow)]
            text = text_of(first.content) if isinstance(first, MessageRow) else ""
            is_request = isinstance(first, MessageRow) and first.role == "user"
            if text.startswith(_SUMMARIES):
                afresh, text = True, text.partition(_SUMMARY_END)[2].strip()
                is_request &= bool(text)
            shown += [None] * (len(sound) < len(rows))
            if is_request and not text.startswith(_NUDGES):
                is_first, afresh = afresh, False
                if any(isinstance(row, Damaged) and row.role != "tool" for row in rows):
                    pass  # Its calls are not all known.
                elif not answers:
                    self.skipped["unanswered_turns"] += 1
                elif self._is_copy(session.row, sound[0], hash((text, text_of(answers[0].content), *_ids(answers[0])))):
                    self.skipped["copied_turns"] += 1
                else:
                    yield _turn(session.row, sound, own_words(text), is_first, shown)
                    shown = []
                    continue
            shown += [text_of(row.api_content or row.content) for row in sound if row.role != "assistant"]

    def _groups(self, session: Session) -> Iterator[list[MessageRow | Damaged]]:
        """Its rows, parted at each request and at each summary."""
        rows: list[MessageRow | Damaged] = []
        for row in session.messages:
            if isinstance(row, Damaged):
                self._note_damage(row)
            elif row.active is False and not row.compacted:  # The user took it back.
                continue
            text = text_of(row.content) if isinstance(row, MessageRow) and row.role != "tool" else ""
            if rows and (text.startswith(_SUMMARIES) or (row.role == "user" and not text.startswith(_NUDGES))):
                yield rows
                rows = []
            rows.append(row)
        yield from [rows] if rows else []

    def _is_copy(self, session: SessionRow, request: MessageRow, fingerprint: int) -> bool:
        """Whether the turn was seen before. Compression and branching store turns again, also in a child session."""
        keys = [hash((name, fingerprint)) for name in (session.id, session.parent_session_id) if name]
        earlier = [seen for seen in map(self._seen.get, keys) if seen]
        for key in keys:
            self._seen.obtain(key, lambda: (session.id, bool(request.compacted)))
        return any(where != session.id or compacted for where, compacted in earlier)

    def _note_damage(self, damaged: Damaged) -> None:
        self.skipped["damaged_rows"] += 1
        if len(self.damage) < MAX_DAMAGE_NAMED:
            self.damage.append(damaged.place)


def _ids(answer: MessageRow) -> list[str | None]:
    return [call.id for call in answer.tool_calls]


def _turn(session: SessionRow, rows: list[MessageRow], request: str, afresh: bool, shown: list[str | None]) -> PastTurn:
    first, calls = rows[0], calls_in(rows)
    times = {row.tool_call_id: row.timestamp for row in rows}
    results = (
        (call, {"content": call.result, "tool_call_id": call.id, "timestamp": times.get(call.id)}) for call in calls
    )
    sent, paired = text_of(first.api_content or first.content), {call.result for call in calls}
    others = (text for row in rows[1:] if row.role != "assistant" and (text := text_of(row.content)) not in paired)
    return PastTurn(
        session=session.id,
        platform=session.source or "unknown",
        cwd=session.cwd,
        time=first.timestamp,
        request=request,
        briefed=[item for found in locate(text_of(first.api_content)) for item in found.items],
        starts_afresh=afresh,
        calls=calls,
        model_calls=sum(row.role == "assistant" for row in rows),
        chars=sum(len(text_of(row.content)) for row in rows[1:]),
        holdings=[held for call, row in results if call.result for held in holdings_of(call, row)],
        shown=None if None in shown else "\n".join(filter(None, [*shown, sent.replace(request, "", 1), *others])),
    )
