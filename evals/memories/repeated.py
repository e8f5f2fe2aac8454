"""Lessons from what happens again and again: a command that fails and its replacement, or a request and its meaning."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ...execution.history.turns import PastTurn
from ...execution.installed.verdicts import objection_to
from ...execution.read.catalog import BUILT_IN_READERS
from ...execution.scoring.calls import as_reads, recorded_call
from ...planner.calls import Call
from ...planner.capabilities.tool_names import BOOKKEEPING
from ...planner.intent.shell import conduct
from ...planner.routines.results import output_of
from ...planner.routines.timestamps import has_timestamp
from ...planner.routines.wording import may_write
from ...policy.secrets.redaction import MASK, redact
from .lesson import MAX_WORDS, Lesson, is_plain

MIN_CONVERSATIONS = 3
_MAX_DETOUR = 3
_USUAL_SHARE = 0.8
_MAX_REQUEST_CHARS = 60
_MAX_CALLS = 4
_MAX_SHOWN_CHARS = 2_000_000
_PROGRAM = re.compile(r"[a-z][a-z0-9_-]*")
_CD = re.compile(r"^cd \S+ && ")
_SUBJECTS = {"terminal": "command", "read_file": "path", "skill_view": "name"}
_DOING = {"terminal": "run `{}`", "read_file": "read {}", "skill_view": "use the skill {}"}

ReceiptsOf = Callable[[list[str], str], list[str]]
"""The receipts of these sessions that mention this text."""
HabitFor = Callable[[str], str | None]
"""The id of the recipe that answers to a request."""


@dataclass
class _Request:
    latest: str = ""
    turns: int = 0
    sessions: dict[str, None] = field(default_factory=dict)
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    copied: set[tuple[str, str]] = field(default_factory=set)
    writes: Counter[frozenset[tuple[str, str]]] = field(default_factory=Counter)
    """The turns, by their calls that may write."""


class Repeated:
    """Collects lessons turn by turn. What the agent copied from a file, a page or a result is never proposed."""

    def __init__(self) -> None:
        self._requests: dict[str, _Request] = defaultdict(_Request)
        self._replacements: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._copied: set[tuple[str, str]] = set()
        self._worked: set[str] = set()
        self._session = ""
        self._shown: list[str] | None = []
        """All that the conversation was shown before this turn's calls. None if that is not known."""
        self._shown_chars = 0

    def add(self, turn: PastTurn, is_a_run: bool) -> None:
        """Learns from a turn. What the request of a job's run leads to is left to the job's routine."""
        if turn.session != self._session:
            self._session, self._shown, self._shown_chars = turn.session, [], 0
        self._show(turn.shown)
        self._add_commands(turn)
        if not is_a_run:
            self._add_request(turn)
        self._show("\n".join(call.result or "" for call in turn.calls))

    def lessons(self, receipts_of: ReceiptsOf, habit_for: HabitFor) -> Iterator[Lesson]:
        for (failing, working), found in self._replacements.items():
            is_sure = len(found) >= MIN_CONVERSATIONS and failing not in self._worked
            if is_sure and (failing, working) not in self._copied and not objection_to(working):
                text, sessions = f"`{failing}` fails on this machine; use `{working}`.", list(found)[::-1]
                receipts = receipts_of(sessions, failing.partition(" ")[0])
                yield Lesson.of("command", "MEMORY.md", text, [failing, working], receipts, sessions)
        for request, recurring in self._requests.items():
            if not request or len(recurring.sessions) < MIN_CONVERSATIONS:
                continue
            usual = [call for call, times in recurring.calls.items() if times >= _USUAL_SHARE * recurring.turns]
            # A request that names all that it wants explains itself.
            is_evident = all(wording(subject.rpartition("/")[2]) in request for _, subject in usual)
            is_risky = any(tool == "terminal" and objection_to(subject) for tool, subject in usual)
            # An entry that left out a write would teach the agent to do half of the work.
            whole = sum(turns for writes, turns in recurring.writes.items() if writes.issubset(usual))
            is_partial = whole < _USUAL_SHARE * recurring.turns
            if is_evident or is_risky or is_partial or len(usual) > _MAX_CALLS or recurring.copied & set(usual):
                continue
            text = f'By "{request}" the user means: {", ".join(_DOING[tool].format(what) for tool, what in usual)}.'
            sessions = list(recurring.sessions)[::-1]
            gist = [request, *(subject for _, subject in usual)]
            lesson = Lesson.of("request", "USER.md", text, gist, receipts_of(sessions, request), sessions)
            only_reads = all(_can_be_read_ahead(Call(tool, {_SUBJECTS[tool]: subject})) for tool, subject in usual)
            yield lesson.model_copy(update={"habit": habit_for(recurring.latest)}) if only_reads else lesson

    def _add_commands(self, turn: PastTurn) -> None:
        # A call that a guard or the gate stopped says nothing of its command.
        results = ((call, call.result or "") for call in turn.calls if call.tool == "terminal")
        ran = [call for call, result in results if '"exit_code"' in result and '"exit_code": -1' not in result]
        worked = list(map(_worked, ran))
        for words in (_words(call) for call, ok in zip(ran, worked, strict=True) if ok):
            self._worked.update(" ".join(words[:length]) for length in range(1, MAX_WORDS + 1))
        for place, failed in enumerate(ran):
            for later in range(place + 1, min(place + 1 + _MAX_DETOUR, len(ran))) if not worked[place] else ():
                if worked[later] and (pair := _difference(failed, ran[later])):
                    self._replacements[pair][turn.session] = None
                    # A program's bare name, as in "did you mean python3?", is no text.
                    quoted = zip((failed, ran[later]), pair, strict=True)
                    if any(not _PROGRAM.fullmatch(text) and self._was_shown(text, turn, c) for c, text in quoted):
                        self._copied.add(pair)
                    break

    def _add_request(self, turn: PastTurn) -> None:
        if not 0 < len(turn.request) <= _MAX_REQUEST_CHARS or MASK in redact(turn.request):
            return
        request = self._requests[wording(turn.request)]
        request.latest, request.turns = turn.request, request.turns + 1
        request.sessions[turn.session] = None
        made: dict[tuple[str, str], Call] = {}
        for call in [call for call in turn.calls if call.tool in _SUBJECTS][:20]:
            if (subject := _quotable(call)) and _worked(call):
                made.setdefault((call.tool, subject), call)
        done = (call for call in turn.calls if not output_of(call.tool, call.result or "").failure)
        writes = (call for call in done if may_write(call) and call.tool not in BOOKKEEPING)
        request.writes[frozenset((call.tool, _quotable(call)) for call in writes)] += 1
        request.calls.update(made.keys())
        for (tool, subject), call in made.items():
            # A name that a listing showed is only a name. A command that a file or a page showed is their text.
            if (tool == "terminal" or " " in subject) and self._was_shown(subject, turn, call):
                request.copied.add((tool, subject))

    def _show(self, text: str | None) -> None:
        self._shown_chars += len(text or "")
        if text is None or self._shown_chars > _MAX_SHOWN_CHARS:
            self._shown = None
        elif self._shown is not None:
            self._shown.append(text)

    def _was_shown(self, text: str, turn: PastTurn, before: Call) -> bool:
        results = (call.result or "" for call in turn.calls if call.round < before.round)
        return self._shown is None or any(text in shown for shown in (*self._shown, *results))


def wording(request: str) -> str:
    return " ".join(re.findall(r"\w+(?:['’]\w+)?", request.casefold()))


def _subject(call: Call) -> str:
    return " ".join(str(call.arguments.get(_SUBJECTS[call.tool], "")).split())


def _quotable(call: Call) -> str:
    """The command, path or name, if an entry can give the call by that alone. Otherwise it is empty."""
    subject = _subject(call) if call.tool in _SUBJECTS and not call.arguments.get("workdir") else ""
    return subject if is_plain(subject) and not has_timestamp(subject) else ""


def _can_be_read_ahead(call: Call) -> bool:
    return all(read.tool in BUILT_IN_READERS for read in as_reads(recorded_call(call)))


def _worked(call: Call) -> bool:
    return bool(call.result and call.result.startswith("{") and not output_of(call.tool, call.result).failure)


def _words(call: Call) -> list[str]:
    return _CD.sub("", _subject(call)).split(" ")


def _difference(failed: Call, worked: Call) -> tuple[str, str] | None:
    """The two commands without the arguments that they end in alike, if the second one replaces the first."""
    bad, good = _words(failed), _words(worked)
    has_same_arguments = len(bad) > 1 and bad[1:] == good[-len(bad) + 1 :]
    is_same_program = bad[0] in good[0] and not set(good) & {"--help", "--version", "-h", "-V"}
    # What merely looks into a failure, such as `which python`, does not replace it.
    is_a_look = conduct(" ".join(good)).effect == "read" or good[0] in ("command", "type")
    if bad == good or (is_a_look and not (has_same_arguments or is_same_program)) or _mends(bad, good):
        return None
    # A look that fails has found something, such as a stopped service, and what follows is the remedy.
    # The reverse, such as `git status` after `git push`, only looks into the failure.
    if (conduct(" ".join(bad)).effect == "read") != is_a_look and not has_same_arguments:
        return None
    # A program that ran and failed, as tests do, is not replaced by an unrelated one.
    was_missing = output_of(failed.tool, failed.result or "").failure == "exit code 127"
    if not (was_missing or has_same_arguments or is_same_program or bad[0] in good):
        return None
    while min(len(bad), len(good)) > 1 and bad[-1] == good[-1] and not _is_needed(bad, good):
        bad, good = bad[:-1], good[:-1]
    pair = " ".join(bad), " ".join(good)
    return pair if all(map(is_plain, pair)) else None


def _is_needed(bad: list[str], good: list[str]) -> bool:
    """Whether the last word must stay. In `npm lint` and `npm run lint` it must, since `npm test` may well work."""
    return len(bad) == 2 and bad[0] == good[0]


def _mends(bad: list[str], good: list[str]) -> bool:
    """Whether the second command only installs what the first lacked, and so is no other way to run it."""
    return "install" in good and "install" not in bad
