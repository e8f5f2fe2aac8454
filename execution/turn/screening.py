"""Leaves out of a finding whatever the session's own tool, or the agent's guards, would not have shown as it stands.

Nothing is masked or reworded here: what cannot be given unaltered is left for the agent to read.
"""

import json
import time
from dataclasses import replace
from functools import cache

from ...planner.calls import Arguments, Call
from ...planner.graph import Task
from ...planner.validation import model_of
from ...policy.authority.scope import shown
from ...policy.secrets.redaction import holds_secret, may_hold_secret
from ..evidence.situation import Situation
from ..read.read_file import READ_FILE
from ..read.reader import Reader
from ..sandbox.protocol import Finding, Passage
from .boundary import Deadline

NO_TIME = "there was no time left to ask the agent's guards"


class Withheld(Exception):
    """Nothing of a finding may be shown, with the reason."""


def screen_text(finding: Finding, situation: Situation, was_asked_for: bool) -> Finding:
    """Leaves out what may be secret, and what the host would refuse or mask, which a worker cannot ask it."""
    host, is_secret = situation.host, holds_secret if was_asked_for else may_hold_secret
    refusal = cache(host.refusal)

    def objection(passage: Passage) -> str | None:
        if passage.path and (reason := refusal(passage.path)):
            return reason
        if is_secret(passage.text, passage.path or ""):
            return "it may hold a secret"
        return "the agent's own tool would alter it" if host.redact(passage.text) != passage.text else None

    return without(finding, [objection(passage) for passage in finding.passages]) if finding.quotes else finding


def without(finding: Finding, objections: list[str | None]) -> Finding:
    kept = tuple(passage for passage, objection in zip(finding.passages, objections, strict=True) if not objection)
    if len(kept) == len(finding.passages):
        return finding
    if not kept or finding.instructs:
        raise Withheld(next(filter(None, objections)))
    note = f"left out: {len(finding.passages) - len(kept)} that only your own tool may show"
    return replace(finding, passages=kept, note="; ".join(filter(None, [finding.note, note])))


class GuardCheck:
    """Puts one turn's reads to the agent's guards. With slow ones, such as shell hooks, less is briefed."""

    def __init__(self, situation: Situation, deadline: Deadline) -> None:
        self._situation, self._deadline = situation, deadline
        self._slowest_s = 0.0
        self._about_files: dict[str, str | None] = {}

    def passed(self, finding: Finding, task: Task, reader: Reader) -> Finding:
        """Asks the guards about a read as if it were a tool call. Gives what they allow, or raises `Withheld`."""
        if not self._situation.host.guard:
            return finding
        arguments = model_of(reader.arguments).model_validate(task.arguments).model_dump(exclude_none=True)
        is_the_tool = task.capability == reader.tool
        asked_about: set[str | None] = {None}
        if "path" in arguments and not reader.tool_arguments:
            # A guard goes by a call's arguments, so it is asked about a path by its relative and its real name.
            own, real = arguments if is_the_tool else {}, self._situation.resolve(arguments["path"])
            for name in self._names(real):
                if name != own.get("path"):
                    self._require(Call(reader.tool, {**own, "path": name}))
            asked_about |= {real} if reader.tool == READ_FILE.name else set()
        if finding.quotes:
            quoted = (passage.path for passage in finding.passages)
            finding = without(
                finding, [None if path in asked_about else self._about_file(str(path)) for path in quoted]
            )
        call = _with_result(reader, arguments, finding)
        if reader.tool_arguments:
            tool = self._situation.host.name_of(reader.tool) or reader.tool
            call = call._replace(tool=tool, arguments=reader.tool_arguments(arguments, finding))
        elif finding.paths and not is_the_tool:
            calls = (_with_result(READ_FILE, {"path": one.path or ""}, Finding((one,))) for one in finding.passages)
            return without(finding, [self._ask(call) for call in calls])
        self._require(call)
        return finding

    def _require(self, call: Call) -> None:
        if reason := self._ask(call):
            raise Withheld(reason)

    def _about_file(self, real: str) -> str | None:
        """Whether a file that a result quotes could be read. The result itself must still be asked about."""
        if real not in self._about_files:
            calls = (Call(READ_FILE.name, {"path": name}) for name in self._names(real))
            self._about_files[real] = next(filter(None, (self._ask(call, spare_questions=6) for call in calls)), None)
        return self._about_files[real]

    def _names(self, real: str) -> list[str]:
        return list(dict.fromkeys([shown(real, self._situation.request.cwd), real]))

    def _ask(self, call: Call, spare_questions: int = 1) -> str | None:
        if self._deadline.left < (1 + spare_questions) * self._slowest_s:
            return NO_TIME
        guard, started = self._situation.host.guard, time.monotonic()
        self._deadline.is_with_a_guard = True
        objection = guard(call) if guard else None
        self._deadline.is_with_a_guard = False
        self._slowest_s = max(self._slowest_s, time.monotonic() - started)
        return objection


def _with_result(reader: Reader, arguments: Arguments, finding: Finding) -> Call:
    return Call(reader.tool, arguments, result=json.dumps(reader.tool_result(arguments, finding), ensure_ascii=False))
