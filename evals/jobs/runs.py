"""A job's past runs, reduced to what a proposal rests on: the calls in order, and how the run ended."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...execution.evidence.history import text_of, tool_calls
from ...execution.hermes.cron import FirstMessage, is_silence, read_first_message
from ...execution.history.rows import Damaged, MessageRow, Session
from ...execution.jobs.job import ModelJob
from ...execution.jobs.outputs import Output, closing_in, digest_of, output_of
from ...execution.jobs.records import JobChange, OpeningCall
from ...execution.jobs.timestamps import Period
from ...execution.jobs.woken_run import INERT, may_write
from ...execution.turn.briefing import Item, locate

MAX_OPENING_CALLS = 12
_DIRECTORY = re.compile(r"^Current working directory: (.+)$", re.MULTILINE)
_BACKEND = re.compile(r"^Terminal backend: (\w+)", re.MULTILINE)


@dataclass
class PastCall:
    call: OpeningCall | None
    """None for one that no opening can hold."""
    round: int
    """Which model call asked for it, from 1. 0 if it was made before the model."""
    may_write: bool
    timeout_s: int = 0
    ok: bool = False
    digest: str | None = None


@dataclass
class PastRun:
    time: float
    directory: str | None
    is_local: bool
    briefed: list[Item]
    script_digest: str | None
    """Of all that ran before the model."""
    has_script_output: bool
    calls: list[PastCall] = field(default_factory=list)
    """Without those that load a skill."""
    skills: dict[str, int] = field(default_factory=dict)
    """Each skill that it loaded, with the round."""
    model_calls: int = 0
    was_silent: bool = False


def past_run(session: Session, job: ModelJob, openings: list[JobChange]) -> PastRun | None:
    """None if the run had another prompt, gave no answer, or cannot be read whole."""
    rows = list(session.messages)
    messages = [row for row in rows if not isinstance(row, Damaged) and row.role in ("user", "assistant", "tool")]
    if any(isinstance(row, Damaged) for row in rows) or not messages or messages[0].role != "user":
        return None
    first, last = messages[0], messages[-1]
    found = read_first_message(text_of(first.content), job.prompt)
    if not found or last.role != "assistant" or last.tool_calls or not text_of(last.content).strip():
        return None
    started = session.row.started_at or first.timestamp or 0
    made = Period(started, max(started, last.timestamp or 0))
    system = session.row.system_prompt or ""
    system = system.decode(errors="replace") if isinstance(system, bytes) else system
    directory, backend = _DIRECTORY.search(system), _BACKEND.search(system)
    run = PastRun(
        time=started,
        directory=directory[1] if directory else session.row.cwd,
        is_local=not backend or backend[1] == "local",
        briefed=[item for briefing in locate(text_of(first.api_content)) for item in briefing.items],
        script_digest=digest_of(Output(found.script_output, not found.script_failed), made),
        has_script_output=bool(found.script_output),
        was_silent=is_silence(text_of(last.content)),
    )
    if not _add_opening(run, found, openings):
        return None
    _add_calls(run, messages, made)
    return run


def _add_opening(run: PastRun, first: FirstMessage, openings: list[JobChange]) -> bool:
    """False if an opening ran whose calls are no longer known."""
    if not (closing := closing_in(first.script_output)):
        return True
    run.script_digest = closing.digest
    since = [opening for opening in openings if (opening.accepted or 0) <= run.time + 1]
    calls = since[-1].calls[: closing.calls] if since else ()
    run.calls = [PastCall(call, 0, may_write(call.tool, call.arguments), ok=True) for call in calls]
    return len(calls) == closing.calls


def _add_calls(run: PastRun, messages: list[MessageRow], made: Period) -> None:
    served = [past.call for past in run.calls]
    for round, tool, arguments, result in _calls(run, messages):
        call = OpeningCall.of(tool, arguments)
        if tool in INERT:
            continue
        if call and call in served:
            served.remove(call)
        elif call and call.skill and output_of(tool, result).ok:
            run.skills.setdefault(call.skill, round)
        else:
            timeout = arguments.get("timeout")
            past = PastCall(call, round, may_write(tool, arguments), timeout if isinstance(timeout, int) else 0)
            if call and len(run.calls) < 2 * MAX_OPENING_CALLS:
                output = output_of(tool, result)
                past.ok, past.digest = output.ok, digest_of(output, made)
            run.calls.append(past)


def _calls(run: PastRun, messages: list[MessageRow]) -> Iterator[tuple[int, str, dict[str, Any], str]]:
    answers = [(place, row) for place, row in enumerate(messages) if row.role == "assistant"]
    run.model_calls = len(answers)
    for round, (place, row) in enumerate(answers, 1):
        # Some providers use the same ids again in each round.
        following = messages[place + 1 : place + 1 + len(row.tool_calls)]
        results = {result.tool_call_id: text_of(result.content) for result in following if result.role == "tool"}
        for call_id, tool, arguments in tool_calls(row.model_dump()):
            yield round, tool, arguments, results.get(call_id, "")
