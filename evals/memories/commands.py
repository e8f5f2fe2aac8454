"""Lessons from a command that always fails here, and the one that then works."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from ...execution.installed.verdicts import objection_to
from ...planner.intent.shell import conduct
from .lesson import Lesson, is_plain
from .turns import MadeCall, TaughtTurn

MIN_CONVERSATIONS = 3
_MAX_WORDS = 6
_MAX_DETOUR = 3
_PROGRAM = re.compile(r"[a-z][a-z0-9_-]*")
_CD = re.compile(r"^cd \S+ && ")


class Replacements:
    def __init__(self) -> None:
        self._sessions: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._copied: set[tuple[str, str]] = set()
        self._worked: set[str] = set()

    def add(self, turn: TaughtTurn) -> None:
        ran = [call for call in turn.calls if call.tool == "terminal" and not call.was_refused]
        for words in (_words(call) for call in ran if call.ok):
            self._worked.update(" ".join(words[:length]) for length in range(1, _MAX_WORDS + 1))
        for place, failed in enumerate(ran):
            for working in ran[place + 1 : place + 1 + _MAX_DETOUR] if not failed.ok else ():
                if working.ok and (pair := _difference(failed, working)):
                    self._sessions[pair][turn.session] = None
                    # A program's bare name, as in "did you mean python3?", is no text.
                    quoted = zip((failed, working), pair, strict=True)
                    if any(not _PROGRAM.fullmatch(text) and call.came_from_a_result(text) for call, text in quoted):
                        self._copied.add(pair)
                    break

    def lessons(self, receipts_of: Callable[[list[str], str], list[str]]) -> Iterator[Lesson]:
        for (failing, working), found in self._sessions.items():
            is_sure = len(found) >= MIN_CONVERSATIONS and failing not in self._worked
            if is_sure and (failing, working) not in self._copied and not objection_to(working):
                text, sessions = f"`{failing}` fails on this machine; use `{working}`.", list(found)[::-1]
                receipts = receipts_of(sessions, failing.partition(" ")[0])
                yield Lesson.of("command", "MEMORY.md", text, [failing, working], receipts, sessions)


def _words(call: MadeCall) -> list[str]:
    return _CD.sub("", call.subject).split(" ")


def _difference(failed: MadeCall, working: MadeCall) -> tuple[str, str] | None:
    """The two commands without the arguments that they end in alike."""
    bad, good = _words(failed), _words(working)
    has_same_arguments = len(bad) > 1 and bad[1:] == good[-len(bad) + 1 :]
    is_same_program = bad[0] in good[0] and not set(good) & {"--help", "--version", "-h", "-V"}
    # What merely looks into a failure, such as `which python`, does not replace it.
    is_a_look = conduct(" ".join(good)).effect == "read" or good[0] in ("command", "type")
    if bad == good or (is_a_look and not (has_same_arguments or is_same_program)) or _mends(bad, good):
        return None
    # A look that fails has found something, such as a stopped service, and what follows is the remedy.
    if conduct(" ".join(bad)).effect == "read" and not (is_a_look or has_same_arguments):
        return None
    while min(len(bad), len(good)) > 1 and bad[-1] == good[-1] and not _is_needed(bad, good):
        bad, good = bad[:-1], good[:-1]
    pair = " ".join(bad), " ".join(good)
    return pair if all(map(is_plain, pair)) else None


def _is_needed(bad: list[str], good: list[str]) -> bool:
    """Of `npm lint src` and `npm run lint src`, `lint` stays: `npm test` may well work."""
    return len(bad) == 2 and bad[0] == good[0]


def _mends(bad: list[str], good: list[str]) -> bool:
    """Installing what is missing is a step towards the command, and no other way to run it."""
    return "install" in good and "install" not in bad
