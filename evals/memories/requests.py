"""Lessons from a short request that keeps coming back, and that the agent always takes to mean the same calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ...execution.installed.verdicts import objection_to
from ...planner.routines.timestamps import has_timestamp
from ...policy.secrets.redaction import MASK, redact
from .lesson import Lesson, is_plain
from .turns import MadeCall, TaughtTurn

MIN_CONVERSATIONS = 3
_USUAL_SHARE = 0.8
_MAX_REQUEST_CHARS = 60
_MAX_STEPS = 4
_DOING = {"terminal": "run `{}`", "read_file": "read {}", "skill_view": "use the skill {}"}


@dataclass
class _Recurring:
    turns: int = 0
    sessions: dict[str, None] = field(default_factory=dict)
    steps: Counter[tuple[str, str]] = field(default_factory=Counter)
    copied: set[tuple[str, str]] = field(default_factory=set)


class Meanings:
    def __init__(self) -> None:
        self._requests: dict[str, _Recurring] = defaultdict(_Recurring)

    def add(self, turn: TaughtTurn) -> None:
        if turn.is_scheduled or not 0 < len(turn.request) <= _MAX_REQUEST_CHARS or MASK in redact(turn.request):
            return
        recurring = self._requests[wording(turn.request)]
        recurring.turns += 1
        recurring.sessions[turn.session] = None
        steps = {(call.tool, call.subject): call for call in reversed(turn.calls[:20]) if _may_be_quoted(call)}
        recurring.steps.update(reversed(steps.keys()))
        # A name that a listing showed is only a name. A command that a file or a page showed is their text.
        commands = ((step, call) for step, call in steps.items() if call.tool == "terminal" or " " in call.subject)
        recurring.copied.update(step for step, call in commands if call.came_from_a_result(call.subject))

    def lessons(self, receipts_of: Callable[[list[str], str], list[str]]) -> Iterator[Lesson]:
        for request, recurring in self._requests.items():
            if not request or len(recurring.sessions) < MIN_CONVERSATIONS:
                continue
            usual = [step for step, times in recurring.steps.items() if times >= _USUAL_SHARE * recurring.turns]
            # A request that names all that it wants explains itself.
            is_evident = all(wording(subject.rpartition("/")[2]) in request for _, subject in usual)
            is_risky = any(tool == "terminal" and objection_to(subject) for tool, subject in usual)
            if is_evident or is_risky or len(usual) > _MAX_STEPS or recurring.copied & set(usual):
                continue
            text = f'By "{request}" the user means: {", ".join(_DOING[tool].format(what) for tool, what in usual)}.'
            sessions = list(recurring.sessions)[::-1]
            gist = [request, *(subject for _, subject in usual)]
            yield Lesson.of("request", "USER.md", text, gist, receipts_of(sessions, request), sessions)


def wording(request: str) -> str:
    return " ".join(re.findall(r"\w+(?:['’]\w+)?", request.casefold()))


def _may_be_quoted(call: MadeCall) -> bool:
    return call.ok and is_plain(call.subject) and not has_timestamp(call.subject)
