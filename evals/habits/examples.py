"""Past turns from the receipts and from Hermes's history, each counted once, with the reads that led it."""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from ...execution.plugins.recipes import checked, stored_wording
from ...execution.receipts.calls import MAX_VALUE_CHARS, AgentCall
from ...execution.receipts.receipt import RecordedTurn
from ...execution.receipts.turn_receipt import MAX_ASKED_CHARS
from ...execution.turn.situation import anchor
from ...planner.capabilities.tool_names import BOOKKEEPING, KNOWN_READS
from ...planner.prefetch.recipes import Read
from ...policy.authority.scope import shown
from ...policy.secrets.redaction import MASK, redact
from ..replay.history import NOT_A_PERSON, PastTurn

MAX_TURNS = 20_000
MAX_HELD = 50

Key = tuple[str, ...]


@dataclass(frozen=True)
class Example:
    request: str
    wording: str
    session: str
    platform: str
    cwd: str | None
    time: float
    calls: Sequence[AgentCall]
    given: Sequence[tuple[str, str]]
    """The capability and path of each result that the layer handed over."""
    opens_conversation: bool = False
    held: tuple[str, ...] = ()
    """Files that the conversation had read before, as the agent spelled them."""


def gather(receipts: Iterable[RecordedTurn], history: Iterable[PastTurn]) -> list[Example]:
    """Oldest first. `receipts` come newest first; of each source, the newest `MAX_TURNS` count."""
    recorded = list(islice(filter(None, map(_from_receipt, receipts)), MAX_TURNS))[::-1]
    stored = deque(map(_from_history, history), maxlen=MAX_TURNS)
    folders = {example.session: example.cwd for example in recorded}
    # The two sources share no turn id. For each request of a session, the one that saw more of it speaks.
    chosen: dict[tuple[str, str], list[Example]] = {}
    for source in (recorded, stored):
        groups: dict[tuple[str, str], list[Example]] = defaultdict(list)
        for example in _in_context(source):
            groups[example.session, example.wording].append(example)
        chosen |= {key: group for key, group in groups.items() if len(group) > len(chosen.get(key, ()))}
    examples = (example for group in chosen.values() for example in group if example.wording)
    return sorted((replace(e, cwd=e.cwd or folders.get(e.session)) for e in examples), key=lambda e: e.time)


def leading_reads(example: Example, tilde: str, first_round_only: bool = False) -> dict[Key, Read]:
    """What the agent read before anything that might have changed a file."""
    reads: dict[Key, Read] = {}
    for call in (like for made in example.calls for like in made.as_file_tools()):
        if call.tool not in KNOWN_READS | BOOKKEEPING or (first_round_only and call.round > 1):
            break
        if call.status == "ok" and (read := _as_read(call, example.cwd, tilde)):
            reads.setdefault(key_of(read), read)
    return reads


def had_already(example: Example, read: Read, tilde: str) -> bool:
    """Then the agent had no cause to make the read, and leaving it out says nothing against it."""
    paths = [path for capability, path in example.given if capability == read.capability]
    paths += example.held if read.file else ()
    return read.path in {_spelled(path, example.cwd, tilde) for path in paths}


def key_of(read: Read) -> Key:
    """All pages of a file are one read."""
    rest = (f"{name}={value}" for name, value in sorted(read.arguments.items()) if name != "offset")
    return (read.capability, *rest)


def _as_read(call: AgentCall, cwd: str | None, tilde: str) -> Read | None:
    arguments = {name: value for name, value in call.arguments.items() if name != "limit"}
    texts = [value for value in arguments.values() if isinstance(value, str)]
    if any(len(text) >= MAX_VALUE_CHARS or not text.isprintable() or MASK in redact(text) for text in texts):
        return None
    if arguments.get("offset") in (0, 1):
        del arguments["offset"]
    if call.tool == "search_files":
        # Hermes's tool searches contents unless told otherwise.
        arguments = {"target": "content", "path": "."} | arguments
    if "path" in arguments:
        arguments["path"] = _spelled(str(arguments["path"]), cwd, tilde)
    with suppress(ValueError):  # Not a read that a recipe may hold, or the agent's arguments were wrong.
        return checked(Read.model_validate({"capability": call.tool, "arguments": arguments}))
    return None


def _spelled(path: str, cwd: str | None, tilde: str) -> str:
    absolute = os.path.normpath(anchor(path, cwd or "", tilde))
    return shown(absolute, cwd) if cwd else absolute


def _in_context(examples: Iterable[Example]) -> Iterator[Example]:
    held: dict[str, tuple[str, ...]] = {}
    for example in examples:
        before = held.get(example.session, ())
        yield replace(example, opens_conversation=example.session not in held, held=before)
        paths = [str(call.arguments.get("path")) for call in example.calls if call.tool == "read_file"]
        paths += [path for capability, path in example.given if capability == "read_file"]
        if example.session:
            held[example.session] = tuple(dict.fromkeys([*paths, *before]))[:MAX_HELD] if paths else before


def _from_receipt(turn: RecordedTurn) -> Example | None:
    if turn.outcome != "completed" or turn.platform in NOT_A_PERSON or turn.detail_removed:
        return None
    tasks = turn.plan.tasks if turn.plan and turn.decision == "brief" else ()
    briefed = [task for task in tasks if task.verdict == "brief" and task.lifecycle[-1] == "done"]
    return Example(
        request=turn.asked,
        # A receipt cuts a long request, so only the history can tell two such apart.
        wording=stored_wording(turn.asked) if len(turn.asked) < MAX_ASKED_CHARS else "",
        session=turn.session or "",
        platform=turn.platform,
        cwd=turn.cwd,
        time=datetime.fromisoformat(turn.time).timestamp(),
        calls=[AgentCall(**vars(call)) for call in turn.calls or ()],
        given=[(task.capability, str((task.arguments | task.bound).get("path", "."))) for task in briefed],
    )


def _from_history(turn: PastTurn) -> Example:
    wording = stored_wording(turn.request)
    return Example(
        request=redact(turn.request) if wording else "",
        wording=wording,
        session=turn.session,
        platform=turn.platform,
        cwd=turn.cwd and os.path.realpath(turn.cwd),
        time=turn.time or 0,
        calls=turn.calls,
        given=[(item.capability, item.path or ".") for item in turn.briefed],
    )
