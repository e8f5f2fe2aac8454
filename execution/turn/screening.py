"""Leaves out of a finding whatever the session's own tool would not have shown as it stands.

Nothing is masked or reworded here: what cannot be given unaltered is left for the agent to read.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from ...planner.graph import Task
from ...policy.authority.scope import shown
from ...policy.secrets.redaction import holds_secret, may_hold_secret
from ..host import ToolCall
from ..read.reader import Reader
from ..sandbox.protocol import Finding, Passage
from .situation import Situation


class Withheld(Exception):
    """Nothing of a finding may be shown, with the reason."""


def screen_text(finding: Finding, situation: Situation, was_asked_for: bool) -> Finding:
    """The worker cannot ask the host what it refuses or masks, so that is done here."""
    host, is_secret = situation.host, holds_secret if was_asked_for else may_hold_secret
    refusal = cache(host.refusal)

    def objection(passage: Passage) -> str | None:
        if passage.path and (reason := refusal(passage.path)):
            return reason
        if is_secret(passage.text, passage.path or ""):
            return "it may hold a secret"
        return "the agent's own tool would alter it" if host.redact(passage.text) != passage.text else None

    return _without(finding, [objection(passage) for passage in finding.passages]) if finding.quotes else finding


def pass_guards(finding: Finding, task: Task, reader: Reader, situation: Situation) -> Finding:
    """Puts the read to the agent's guards as the call of its own tool that it stands for.

    A guard goes by a call's arguments, so it is also asked about each quoted file, by its relative and its real path.
    """
    guard, cwd = situation.host.guard, situation.request.cwd
    if not guard:
        return finding
    arguments: Mapping[str, Any] = reader.arguments.model_validate(task.arguments).model_dump(exclude_none=True)
    is_the_tool = task.capability == reader.tool or not finding.paths

    @cache
    def objection(tool: str, path: str) -> str | None:
        base = arguments if tool == task.capability else {}
        return None if base.get("path") == path else guard(ToolCall(tool, {**base, "path": path}))

    def by_either_name(tool: str, real: str) -> str | None:
        return objection(tool, shown(real, cwd)) or objection(tool, real)

    if "path" in arguments and (reason := by_either_name(reader.tool, situation.resolve(arguments["path"]))):
        raise Withheld(reason)
    if finding.quotes:
        finding = _without(finding, [path and by_either_name("read_file", path) for _, path in finding.passages])
    if is_the_tool:
        if reason := guard(ToolCall(reader.tool, arguments, finding)):
            raise Withheld(reason)
        return finding
    calls = (ToolCall("read_file", {"path": one.path or ""}, Finding((one,))) for one in finding.passages)
    return _without(finding, [guard(call) for call in calls])


def _without(finding: Finding, objections: list[str | None]) -> Finding:
    kept = tuple(passage for passage, objection in zip(finding.passages, objections, strict=True) if not objection)
    if len(kept) == len(finding.passages):
        return finding
    if not kept:
        raise Withheld(objections[0])
    note = f"left out: {len(finding.passages) - len(kept)} that only your own tool may show"
    return replace(finding, passages=kept, note="; ".join(filter(None, [finding.note, note])))
