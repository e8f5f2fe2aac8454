"""Asks Hermes's own tools where a call would land and what it would do, without running it.

These modules are internal to Hermes. Where one has moved, the preview says less and the call is held all the same.
"""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..write.preview import Edit, Surroundings
from ..write.protected import protected_folders
from ..write.targets import file_text
from .host import terminal_backend
from .internals import internal

_WRITE_HEADER = re.compile(r"^(\*\*\*[^\S\n]*(?:Update|Add)[^\S\n]+File:)(.+)$", re.MULTILINE)
_DELETE_HEADER = re.compile(r"^(\*\*\*[^\S\n]*Delete[^\S\n]+File:)(.+)$", re.MULTILINE)
_MOVE_HEADER = re.compile(r"^(\*\*\*[^\S\n]*Move[^\S\n]+File:)(.+?)->(.+)$", re.MULTILINE)


def surroundings(home: Path, task_id: str) -> Surroundings:
    from hermes_cli.config import load_config_readonly

    locate = _locator(task_id)
    return Surroundings(
        backend=terminal_backend(load_config_readonly()),
        protected=protected_folders(home),
        locate=locate,
        rehearse=partial(_rehearse, locate),
        verdict=_verdict,
    )


def _locator(task_id: str) -> Callable[[str], str]:
    from agent.runtime_cwd import resolve_agent_cwd
    from hermes_constants import get_subprocess_home

    resolve = internal("tools.file_tools", "_resolve_path_for_task")
    cwd = str(resolve(".", task_id)) if resolve else os.path.realpath(resolve_agent_cwd())
    tilde = get_subprocess_home() or os.path.expanduser("~")

    def locate(path: str) -> str:
        expanded = tilde + path[1:] if path == "~" or path.startswith("~/") else os.path.expanduser(path)
        return str(Path(cwd, expanded))

    return locate


def _verdict(command: str) -> str | None:
    hardline, dangerous = (internal("tools.approval", f"detect_{kind}_command") for kind in ("hardline", "dangerous"))
    if not (hardline and dangerous):
        return "this release of Hermes gives no verdict on commands"
    if (found := hardline(command))[0]:
        return f"Hermes will refuse it as dangerous, even if approved: {found[-1]}"
    denied = internal("tools.approval", "_match_user_deny_rule")
    if denied and (rule := denied(command)):
        return f"Hermes will refuse it, even if approved: it matches your rule {rule!r} in approvals.deny"
    return f"Hermes flags it as dangerous: {found[-1]}" if (found := dangerous(command))[0] else None


def _entry(path: str) -> str:
    """One spelling for a file, however its folder is reached."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


class _Draft:
    """Stands in for the file system while Hermes's patch code runs."""

    def __init__(self) -> None:
        self.after: dict[str, str | None] = {}

    def read_file_raw(self, path: str) -> SimpleNamespace:
        text = self.after[_entry(path)] if _entry(path) in self.after else file_text(path)
        return SimpleNamespace(content=text, error="there is no such file" if text is None else None)

    def write_file(self, path: str, content: str | None) -> SimpleNamespace:
        self.after[_entry(path)] = content
        return SimpleNamespace(error=None)

    def delete_file(self, path: str) -> SimpleNamespace:
        return self.write_file(path, None)

    def move_file(self, source: str, destination: str) -> SimpleNamespace:
        self.write_file(destination, self.read_file_raw(source).content)
        return self.delete_file(source)


def _rehearse(locate: Callable[[str], str], tool: str, arguments: dict[str, Any]) -> Edit | None:
    path, patch = arguments.get("path"), arguments.get("patch")
    if tool == "patch" and arguments.get("mode") == "patch":
        return _rehearse_patch(locate, arguments) if isinstance(patch, str) and "\0" not in patch else None
    if not (path and isinstance(path, str)) or "\0" in path:
        return None
    pinned = {**arguments, "path": locate(path)}
    return _attempt(pinned, [pinned["path"]], partial(_write if tool == "write_file" else _replace, pinned))


def _rehearse_patch(locate: Callable[[str], str], arguments: dict[str, Any]) -> Edit | None:
    parse, apply = (internal("tools.patch_parser", name) for name in ("parse_v4a_patch", "apply_v4a_operations"))
    # Hermes checks a header's path against the task's directory, but applies it in its shell's, which can differ.
    patch = _WRITE_HEADER.sub(lambda line: f"{line[1]} {_followed(locate(line[2].strip()))}", arguments["patch"])
    patch = _DELETE_HEADER.sub(lambda line: f"{line[1]} {locate(line[2].strip())}", patch)
    patch = _MOVE_HEADER.sub(lambda line: f"{line[1]} {locate(line[2].strip())} -> {locate(line[3].strip())}", patch)
    operations = parse(patch)[0] if parse and apply else []
    paths = list(dict.fromkeys(path for each in operations for path in (each.file_path, each.new_path) if path))
    if not paths or not all(map(os.path.isabs, paths)):
        return None
    edit = _attempt({**arguments, "patch": patch}, paths, lambda draft: apply(operations, draft).error)
    if not edit.problem and (link := next(filter(os.path.islink, paths), None)):
        return edit._replace(problem=f"{link} is a link: the patch acts on the link, and leaves the file it leads to")
    return edit


def _followed(path: str) -> str:
    """Hermes's other edits write to a link's file. This form would replace the link, which no diff or lane covers."""
    return os.path.realpath(path) if os.path.islink(path) else path


def _attempt(pinned: dict[str, Any], paths: list[str], edit: Callable[[_Draft], str | None]) -> Edit:
    draft = _Draft()
    try:
        failure = edit(draft)
    except Exception as error:
        return Edit(pinned, paths, None, f"there is no diff, since the edit could not be rehearsed: {error}")
    if failure:
        return Edit(pinned, paths, None, f"Hermes is likely to refuse it: {' '.join(failure.split())[:300]}")
    return Edit(pinned, paths, draft.after)


def _write(arguments: dict[str, Any], draft: _Draft) -> str | None:
    if not isinstance(arguments.get("content"), str):
        return "its content is not text"
    draft.write_file(arguments["path"], arguments["content"])
    return None


def _replace(arguments: dict[str, Any], draft: _Draft) -> str | None:
    present = draft.read_file_raw(arguments["path"])
    if present.error:
        return str(present.error)
    replace = internal("tools.fuzzy_match", "fuzzy_find_and_replace")
    old, new, everywhere = arguments["old_string"], arguments["new_string"], arguments.get("replace_all", False)
    text, count, _, error = replace(present.content, old, new, everywhere)
    draft.write_file(arguments["path"], text)
    return None if count and not error else str(error or "the text to replace is not there")
