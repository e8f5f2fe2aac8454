"""Puts each read to the agent's guards, as the call of the agent's own tool that it stands for."""

import json
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...planner.calls import Call
from ...planner.capabilities.arguments import model_of
from ...planner.graph import Task
from ...policy.authority.scope import shown
from ..evidence.situation import Situation
from ..host import Host
from ..read.read_file import READ_FILE
from ..read.reader import Reader
from ..sandbox.protocol import Finding
from .deadline import Deadline
from .screening import Withheld, without

NO_TIME = "there was no time left to ask the agent's guards"


class GuardCheck:
    """One for each turn. A shell hook starts a process for each question, so with slow guards less is briefed."""

    def __init__(self, situation: Situation, deadline: Deadline) -> None:
        self._situation, self._deadline = situation, deadline
        self._slowest_s = 0.0
        self._about_files: dict[str, str | None] = {}

    def passed(self, finding: Finding, task: Task, reader: Reader) -> Finding:
        """What the guards let through. Raises `Withheld` if that is nothing."""
        if not self._situation.host.guard:
            return finding
        arguments = model_of(reader.arguments).model_validate(task.arguments).model_dump(exclude_none=True)
        if reader.tool_arguments:
            return self._passed_as_another_call(finding, arguments, reader)
        own = arguments if task.capability == reader.tool else {}
        # A guard goes by a call's arguments, so it is asked about a path by its relative and its real name.
        real = self._situation.resolve(arguments["path"]) if "path" in arguments else None
        for name in self._names(real) if real else ():
            if name != own.get("path") and (reason := self._ask(Call(reader.tool, {**own, "path": name}))):
                raise Withheld(reason)
        if finding.quotes:
            asked = {None, real} if reader.tool == READ_FILE.name else {None}
            quoted = (passage.path for passage in finding.passages)
            finding = without(finding, [None if path in asked else self._about_file(str(path)) for path in quoted])
        if own or not finding.paths:
            if reason := self._ask(_with_result(reader, arguments, finding)):
                raise Withheld(reason)
            return finding
        calls = (_with_result(READ_FILE, {"path": one.path or ""}, Finding((one,))) for one in finding.passages)
        return without(finding, [self._ask(call) for call in calls])

    def _passed_as_another_call(self, finding: Finding, arguments: dict[str, Any], reader: Reader) -> Finding:
        """Each file that it quotes must be readable, and the call that it stands for must pass with its result."""
        if finding.quotes:
            finding = without(
                finding, [passage.path and self._about_file(passage.path) for passage in finding.passages]
            )
        assert reader.tool_arguments
        tool = self._situation.host.name_of(reader.tool) or reader.tool
        call = Call(tool, reader.tool_arguments(arguments, finding), result=_result(reader, arguments, finding))
        if reason := self._ask(call):
            raise Withheld(reason)
        return finding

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
        objection = guard(call) if guard else None
        self._slowest_s = max(self._slowest_s, time.monotonic() - started)
        return objection


def _result(reader: Reader, arguments: Mapping[str, Any], finding: Finding) -> str:
    return json.dumps(reader.tool_result(arguments, finding), ensure_ascii=False)


def _with_result(reader: Reader, arguments: Mapping[str, Any], finding: Finding) -> Call:
    return Call(reader.tool, arguments, result=_result(reader, arguments, finding))


class WatchedGuard:
    """Tells whether a turn ran out of time inside a guard, and asks none once the turn has gone on."""

    def __init__(self) -> None:
        self._is_asking = self._is_abandoned = False

    def watching(self, host: Host) -> Host:
        if not (guard := host.guard):
            return host

        def watched(call: Call) -> str | None:
            if self._is_abandoned:
                return "the turn went on without the layer"
            self._is_asking = True
            objection = guard(call)
            self._is_asking = False
            return objection

        return replace(host, guard=watched)

    def abandon(self) -> bool:
        """True if a guard is being asked just now."""
        self._is_abandoned = True
        return self._is_asking
