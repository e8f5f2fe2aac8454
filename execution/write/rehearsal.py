"""Works out what one of Hermes's file edits would leave on disk, by running its patch code on a draft.

That code is internal to Hermes. Where it has moved, a patch cannot be previewed, and is refused.
"""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

from ...planner.calls import Arguments
from ..installed import internals
from .confinement.copies import entry_path
from .targets import file_text, is_text

_WRITE_HEADER = re.compile(r"^(\*\*\*[^\S\n]*(?:Update|Add)[^\S\n]+File:)(.+)$", re.MULTILINE)
_DELETE_HEADER = re.compile(r"^(\*\*\*[^\S\n]*Delete[^\S\n]+File:)(.+)$", re.MULTILINE)
_MOVE_HEADER = re.compile(r"^(\*\*\*[^\S\n]*Move[^\S\n]+File:)(.+?)->(.+)$", re.MULTILINE)
_LINE_END = re.compile(r"\r\n?|\n")
# Hermes takes these for leaks of its own terminal, and drops them as it reads a file for a patch with headers.
_DROPPED = re.compile(r"\x07|\x1b\]|__HERMES_FENCE_")
_SAMPLE_CHARS = 4_096


class Edit(NamedTuple):
    """What an edit would do."""

    arguments: Arguments
    """With absolute paths."""
    paths: list[str]
    after: Mapping[str, str | None]
    """The text that each file would have, or None for one removed."""
    warning: str | None = None
    refusal: str | None = None
    """Why it must not run: it would fail, cannot be shown, or would change more than was asked."""


def rehearse(locate: Callable[[str], str], tool: str, arguments: Arguments) -> Edit:
    path, patch = arguments.get("path"), arguments.get("patch")
    if tool == "patch" and arguments.get("mode") == "patch":
        if not isinstance(patch, str) or "\0" in patch:
            return Edit(arguments, [], {}, refusal="its patch is not text")
        return _rehearse_patch(locate, arguments, patch)
    if not (path and isinstance(path, str)) or "\0" in path:
        return Edit(arguments, [], {}, refusal="it names no file")
    pinned = {**arguments, "path": locate(path)}
    return _attempt(pinned, [locate(path)], partial(_write if tool == "write_file" else _replace, pinned))


class _Draft:
    """Stands in for the file system while Hermes's patch code runs."""

    def __init__(self) -> None:
        self.after: dict[str, str | None] = {}
        self.damage: str | None = None
        """What Hermes would change in a file beside the edit."""
        self._read: set[str] = set()

    def text(self, path: str) -> str | None:
        return self.after[entry_path(path)] if entry_path(path) in self.after else file_text(path)

    def overwrite(self, path: str, text: str | None) -> SimpleNamespace:
        self.after[entry_path(path)] = text
        return SimpleNamespace(error=None)

    def read_file_raw(self, path: str) -> SimpleNamespace:
        self._read.add(entry_path(path))
        text = self.text(path)
        return SimpleNamespace(content=text, error="there is no such file" if text is None else None)

    def write_file(self, path: str, content: str) -> SimpleNamespace:
        try:
            before = self.text(path) or ""
        except (ValueError, OSError):  # It is replaced whole, and the preview says so.
            before = ""
        ending = "\r\n" if _ending_of(before) == "\r\n" else None
        if entry_path(path) in self._read:
            self.damage = self.damage or _damage(path, before, ending)
            if _DROPPED.search(before):
                self.damage = f"{path} holds terminal control characters, which this form of patch would drop"
        return self.overwrite(path, _with_ending(content, ending))

    def delete_file(self, path: str) -> SimpleNamespace:
        return self.overwrite(path, None)

    def move_file(self, source: str, destination: str) -> SimpleNamespace:
        self.overwrite(destination, self.text(source))
        return self.delete_file(source)


def _attempt(pinned: Arguments, paths: list[str], edit: Callable[[_Draft], str | None]) -> Edit:
    draft = _Draft()
    try:
        failure = edit(draft)
    except Exception as error:
        failure = f"it cannot be previewed: {error}"
    if refusal := draft.damage or failure:
        return Edit(pinned, paths, {}, refusal=" ".join(refusal.split())[:600])
    return Edit(pinned, paths, draft.after)


def _write(arguments: Arguments, draft: _Draft) -> str | None:
    content = arguments.get("content")
    if not (isinstance(content, str) and is_text(content)):
        return "its content is not text"
    draft.write_file(str(arguments["path"]), content.removeprefix("\ufeff"))
    return None


def _replace(arguments: Arguments, draft: _Draft) -> str | None:
    path, old, new = (arguments.get(name) for name in ("path", "old_string", "new_string"))
    if not (isinstance(path, str) and isinstance(old, str) and isinstance(new, str)):
        return "it needs old_string and new_string"
    if (before := draft.text(path)) is None:
        return f"there is no file {path}"
    if damage := _damage(path, before, _ending_of(before)):
        return damage
    text, count, _, error = internals.replace_text(before, old, new, arguments.get("replace_all", False))
    draft.overwrite(path, _with_ending(text, _ending_of(before)))
    return None if count and not error else str(error or "the text to replace is not there")


def _rehearse_patch(locate: Callable[[str], str], arguments: Arguments, patch: str) -> Edit:
    try:
        parse, apply = internals.parse_patch.get(), internals.apply_patch.get()
    except internals.Missing as error:
        return Edit(arguments, [], {}, refusal=f"{error}; use write_file")
    # Hermes checks a header's path against the session's directory, but applies it in its shell's, which can differ.
    patch = _WRITE_HEADER.sub(lambda line: f"{line[1]} {_followed(locate(line[2].strip()))}", patch)
    patch = _DELETE_HEADER.sub(lambda line: f"{line[1]} {locate(line[2].strip())}", patch)
    patch = _MOVE_HEADER.sub(lambda line: f"{line[1]} {locate(line[2].strip())} -> {locate(line[3].strip())}", patch)
    operations, problem = parse(patch)
    paths = list(dict.fromkeys(path for each in operations for path in (each.file_path, each.new_path) if path))
    if not paths or not all(map(os.path.isabs, paths)):
        return Edit(arguments, [], {}, refusal=str(problem or "its patch names no file in a header"))
    edit = _attempt({**arguments, "patch": patch}, paths, lambda draft: apply(operations, draft).error)
    if link := next(filter(os.path.islink, paths), None):
        return edit._replace(warning=f"{link} is a link: the patch acts on the link, and leaves the file it leads to")
    return edit


def _damage(path: str, before: str, ending: str | None) -> str | None:
    """Hermes reads the whole file as UTF-8, and writes it back with `ending` on every line."""
    if not is_text(before):
        return f"{path} is not UTF-8, and Hermes's patch would destroy characters elsewhere in it"
    if _with_ending(before, ending) != before:
        return f"{path} has line ends of more than one kind, and Hermes's patch would change them on other lines"
    return None


def _ending_of(text: str) -> str | None:
    return next((ending for ending in ("\r\n", "\n") if ending in text[:_SAMPLE_CHARS]), None)


def _with_ending(text: str, ending: str | None) -> str:
    return _LINE_END.sub(ending, text) if ending else text


def _followed(path: str) -> str:
    """The file that a link leads to. This form of patch would replace the link, which no diff or trust covers."""
    return os.path.realpath(path) if os.path.islink(path) else path
