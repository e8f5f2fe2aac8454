"""Walks what policy allows, shallowest first. It follows no link and honours .gitignore."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from ...policy.scope import Scope
from .protocol import Skip
from .text import read_text

_ALWAYS_IGNORED = {"node_modules", "__pycache__", ".venv", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
# A name with a control character or undecodable bytes cannot be put in a plan or a briefing.
_UNSPEAKABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# Matching backtracks over each wildcard while it holds the GIL, so many of them could freeze Hermes.
MAX_WILDCARDS = 3
# The folder and the text of each .gitignore in force, outermost first.
_Ignores = tuple[tuple[str, str], ...]
_Consulted = Callable[[str], object]


class Node(NamedTuple):
    path: str
    name: str
    is_folder: bool
    depth: int
    ignored: bool
    """An ignored folder is reported but not entered."""


def walk(
    top: str, scope: Scope, max_depth: int | None = None, consulted: _Consulted = lambda path: None
) -> Iterator[Node]:
    """`consulted` is told of each folder and .gitignore on which the result rests."""
    waiting = deque([(top, 1, _inherited_ignores(top, scope, consulted))])
    while waiting:
        folder, depth, ignores = waiting.popleft()
        consulted(folder)
        in_root = scope.root_of(folder) is not None
        if in_root:
            ignores = _with_own_ignores(folder, ignores, consulted)
        for name, is_folder in _children(folder, scope) if in_root else _ways_to_roots(folder, scope):
            path = f"{folder.rstrip('/')}/{name}"
            ignored = name in _ALWAYS_IGNORED or _is_ignored(path, is_folder, ignores)
            yield Node(path, name, is_folder, depth, ignored)
            if is_folder and not ignored and depth != max_depth:
                waiting.append((path, depth + 1, ignores))


def _children(folder: str, scope: Scope) -> Iterator[tuple[str, bool]]:
    # Folders that vanish or deny access are normal.
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not _UNSPEAKABLE.search(entry.name) and not scope.hides(entry.path):
                yield entry.name, entry.is_dir(follow_symlinks=False)


def _ways_to_roots(folder: str, scope: Scope) -> Iterator[tuple[str, bool]]:
    """Above the roots nothing can be listed, so the roots themselves stand in."""
    names = dict.fromkeys(root[len(folder) :].lstrip("/").split("/")[0] for root in scope.roots_below(folder))
    for name in names:
        if not name.startswith("."):
            yield name, os.path.isdir(os.path.join(folder, name))


def _inherited_ignores(top: str, scope: Scope, consulted: _Consulted) -> _Ignores:
    ignores: _Ignores = ()
    folder = scope.root_of(top) or top
    for name in filter(None, top[len(folder) :].split("/")):
        ignores = _with_own_ignores(folder, ignores, consulted)
        folder = f"{folder}/{name}"
    # Whoever asks for an ignored folder by name wants what is in it.
    return () if _is_ignored(top, True, ignores) else ignores


def _with_own_ignores(folder: str, inherited: _Ignores, consulted: _Consulted) -> _Ignores:
    consulted(f"{folder}/.gitignore")
    try:
        return (*inherited, (folder, read_text(f"{folder}/.gitignore", 1 << 20).content))
    except Skip:
        return inherited


def _is_ignored(path: str, is_folder: bool, ignores: _Ignores) -> bool:
    for folder, rules in reversed(ignores):
        verdict = _match(rules, path[len(folder) + 1 :] + "/" * is_folder)
        if verdict is not None:
            return verdict
    return False


@lru_cache(maxsize=4096)
def _match(rules: str, relative: str) -> bool | None:
    return _compiled(rules).check_file(relative).include


@lru_cache(maxsize=64)
def _compiled(rules: str) -> GitIgnoreSpec:
    patterns: list[Any] = []
    for line in rules.split("\n"):
        line = re.sub(r"(?<=[^/*])\*+|\*+(?=[^/*])|\*{3,}", "*", line)
        if len(re.findall(r"\*+", line.removeprefix("**/"))) > MAX_WILDCARDS:
            continue
        with suppress(ValueError):  # Git passes over a malformed pattern too.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
