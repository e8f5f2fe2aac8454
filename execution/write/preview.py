"""What a person is shown before deciding: a diff for files, the text for commands."""

import difflib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...policy.scope import credential_refusal, is_within, shown
from ...policy.writes import FILE_TOOLS, WriteRisk, usual_risk
from .records import Call, Preview
from .targets import file_text, look_at


class Edit(NamedTuple):
    arguments: dict[str, Any]
    """With absolute paths."""
    paths: list[str]
    after: Mapping[str, str | None] | None
    """The text that each file would have, or None for one removed. None as a whole if that could not be worked out."""
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What only the agent's own process knows."""

    backend: str
    protected: tuple[str, ...]
    locate: Callable[[str], str]
    """From a path as the model wrote it to an absolute one."""
    rehearse: Callable[[str, dict[str, Any]], Edit | None]
    """None for arguments that name no file."""
    verdict: Callable[[str], str | None]
    """Hermes's objection to a command, if it has one."""


def preview(call: Call, around: Surroundings) -> Preview:
    arguments = call.arguments
    if call.tool == "terminal" and isinstance(arguments.get("command"), str):
        return _command(call, around)
    if call.tool == "execute_code" and isinstance(arguments.get("code"), str):
        lines = len(arguments["code"].splitlines())
        warning = "approval covers all that the script does, its tool calls included"
        return Preview(summary=f"run {lines} lines of Python", text=arguments["code"], risk="code", warning=warning)
    is_file_tool = call.tool in FILE_TOOLS
    if is_file_tool and around.backend == "local" and (edit := around.rehearse(call.tool, arguments)):
        return _files(call, edit, around)
    return Preview(
        summary=f"call {call.tool}",
        text=_as_text(arguments),
        risk=usual_risk(call.tool),
        warning=_elsewhere(around) if is_file_tool else None,
    )


def _command(call: Call, around: Surroundings) -> Preview:
    command, workdir = call.arguments["command"], call.arguments.get("workdir")
    folder = around.locate(str(workdir)) if workdir else call.cwd
    others = {name: value for name, value in call.arguments.items() if name not in ("command", "workdir")}
    objection = around.verdict(command)
    notes = [f"in {folder}", *([f"with {json.dumps(others)}"] if others else [])]
    notes.append(objection or "Hermes does not flag it as dangerous")
    # A background process, like another backend's container, belongs to the conversation's own Hermes.
    runs_here = around.backend == "local" and not call.arguments.get("background")
    return Preview(
        summary=f"run {command}",
        text="\n".join([command, "", *(f"# {note}" for note in notes)]),
        risk="destructive" if objection else "code",
        warning=objection or _elsewhere(around),
        targets=(look_at(folder),) if runs_here else (),
        pinned={**call.arguments, "workdir": folder} if runs_here else None,
    )


def _files(call: Call, edit: Edit, around: Surroundings) -> Preview:
    targets = tuple(map(look_at, edit.paths))
    after, warning = edit.after or {}, edit.problem
    risk: WriteRisk = "destructive" if edit.after is None or None in after.values() else "change"
    try:
        diffs = [_diff(path, file_text(path), text) for path, text in after.items()]
    except (ValueError, OSError) as error:
        diffs, risk, warning = [], "destructive", f"there is no diff, since the present content is no text: {error}"
    for target in targets:
        is_protected = any(is_within(target.real, folder) for folder in around.protected)
        if why := "belongs to Hermes or the planner" if is_protected else credential_refusal(target.real):
            risk, warning = "sensitive", f"{target.real} {why}"
    links = [f"# {t.path} leads to {t.real}" for t in targets if t.real != os.path.normpath(t.path)]
    verb = "write" if call.tool == "write_file" else "patch"
    return Preview(
        summary=f"{verb} {', '.join(shown(target.real, call.cwd) for target in targets)}",
        text="\n".join([*links, *(diffs or [_as_text(call.arguments)])]),
        risk=risk,
        warning=warning,
        targets=targets,
        pinned=edit.arguments,
    )


def _diff(path: str, before: str | None, after: str | None) -> str:
    old, new = ("/dev/null" if text is None else path for text in (before, after))
    hunks = list(difflib.unified_diff(_lines(before), _lines(after), lineterm=""))[2:]
    return "\n".join([f"--- {old}", f"+++ {new}", *(hunks or ["(no line changes)"])])


def _lines(text: str | None) -> list[str]:
    """Only a newline ends a line: a hidden separator must show inside its own."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _as_text(arguments: Mapping[str, Any]) -> str:
    return json.dumps(arguments, indent=2, ensure_ascii=False)


def _elsewhere(around: Surroundings) -> str | None:
    return None if around.backend == "local" else f"it acts on the {around.backend} backend, which cannot be inspected"
