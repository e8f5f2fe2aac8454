"""Makes what a person is shown before deciding: a diff for files, the text for commands."""

import difflib
import json
import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from ...planner.calls import Arguments
from ...policy.authority.scope import credential_refusal, is_within, shown
from ...policy.authority.writes import FILE_TOOLS, WriteRisk, usual_risk
from ..installed.verdicts import Objection
from .records import GatedCall, Preview
from .rehearsal import Edit, rehearse
from .targets import file_text, is_text, look_at

_ELSEWHERE = "it acts on the {} backend, which cannot be inspected"


class AgentEnvironment(NamedTuple):
    """What only the agent's own process knows."""

    backend: str
    directory: str
    """Where the conversation began, wherever its shell has gone since."""
    protected: tuple[str, ...]
    locate: Callable[[str], str]
    """From a path as the model wrote it to an absolute one."""
    verdict: Callable[[str], Objection | None]


def preview(call: GatedCall, around: AgentEnvironment) -> Preview:
    arguments = call.arguments
    if call.tool == "terminal" and isinstance(arguments.get("command"), str):
        return _command(call, around)
    if call.tool == "execute_code" and isinstance(arguments.get("code"), str):
        lines = len(arguments["code"].splitlines())
        warning = "approval covers all that the script does, its tool calls included"
        return Preview(summary=f"run {lines} lines of Python", text=arguments["code"], risk="code", warning=warning)
    if call.tool in FILE_TOOLS and around.backend == "local":
        return edit_preview(call, rehearse(around.locate, call.tool, arguments), around.protected)
    unseen = _ELSEWHERE.format(around.backend) if call.tool in FILE_TOOLS else None
    return Preview(summary=f"call {call.tool}", text=_as_text(arguments), risk=usual_risk(call.tool), warning=unseen)


def _command(call: GatedCall, around: AgentEnvironment) -> Preview:
    command, workdir = call.arguments["command"], call.arguments.get("workdir")
    folder = around.locate(str(workdir)) if workdir else call.cwd
    others = {name: value for name, value in call.arguments.items() if name not in ("command", "workdir")}
    objection, is_final = around.verdict(command) or (None, False)
    notes = [f"in {folder}", *([f"with {json.dumps(others)}"] if others else [])]
    notes.append(objection or "Hermes does not flag it as dangerous")
    # A background process, like another backend's container, belongs to the conversation's own Hermes.
    runs_here = around.backend == "local" and not call.arguments.get("background")
    return Preview(
        summary=f"run {command}",
        text="\n".join([command, "", *(f"# {note}" for note in notes)]),
        risk="destructive" if objection else "code",
        warning=objection or (None if around.backend == "local" else _ELSEWHERE.format(around.backend)),
        targets=(look_at(folder),) if runs_here else (),
        pinned={**call.arguments, "workdir": folder} if runs_here else None,
        needs_a_person=is_final,
    )


def after_refusal(command: Preview, refusal: str) -> Preview:
    warning = f"it was tried confined, and {refusal}; approval runs all of it again, unconfined"
    return command.warning_of(warning).replace(needs_a_person=True)


def edit_preview(call: GatedCall, edit: Edit, protected: Collection[str]) -> Preview:
    targets, warning = tuple(map(look_at, edit.paths)), edit.warning
    risk: WriteRisk = "destructive" if None in edit.after.values() else "change"
    diffs = []
    for path, after in edit.after.items():
        diff, is_whole = _diff(path, after)
        diffs.append(diff)
        if not is_whole:
            risk, warning = "destructive", f"what {path} holds now cannot be shown, and none of it stays there"
    for target in targets:
        is_protected = any(is_within(target.real, folder) for folder in protected)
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
        pinned=dict(edit.arguments),
        refusal=edit.refusal,
    )


def diff_lines(before: str | None, after: str | None) -> list[str]:
    old, new = _lines(before, after)
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]


def _diff(path: str, after: str | None) -> tuple[str, bool]:
    """A file's diff, and whether it shows all that the file holds now."""
    try:
        before = file_text(path)
        is_whole = is_text(before or "")
    except (ValueError, OSError):
        before, is_whole = "", False
    header = [f"--- {'/dev/null' if before is None else path}", f"+++ {'/dev/null' if after is None else path}"]
    if not is_whole:
        before = None
        header.append("(all that it holds now goes: it is not UTF-8 text of at most 1 MiB)")
    if not is_text(after or ""):
        return "\n".join([*header, "(it is moved here as it is)"]), is_whole
    hunks = diff_lines(before, after)
    return "\n".join([*header, *(hunks or ["(no line changes)"])]), is_whole


def _lines(before: str | None, after: str | None) -> list[list[str]]:
    """Splits at newlines alone, so that a hidden separator shows inside its line, as does a line end that changes."""
    texts = [before or "", after or ""]
    if not any("\n" in text.replace("\r\n", "") for text in texts):
        texts = [text.replace("\r\n", "\n") for text in texts]
    if all(texts) and texts[0].endswith("\n") != texts[1].endswith("\n"):
        texts = [text if text.endswith("\n") else f"{text}\n\\ No newline at end of file" for text in texts]
    return [text.removesuffix("\n").split("\n") if text else [] for text in texts]


def _as_text(arguments: Arguments) -> str:
    return json.dumps(arguments, indent=2, ensure_ascii=False)
