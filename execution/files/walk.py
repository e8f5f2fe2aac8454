"""Walks what policy allows, shallowest first. It follows no link, and enters no folder that git ignores."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ...policy.authority.scope import Scope
from . import gitignore
from .gitignore import Rules

# What a tool fetched or made. These count as ignored with or without a rule.
GENERATED = {"node_modules", "__pycache__", ".venv", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
# A name with a control character or undecodable bytes cannot be put in a plan or a briefing.
_UNSPEAKABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Node(NamedTuple):
    path: str
    name: str
    is_folder: bool
    depth: int
    ignored: bool
    """An ignored folder is reported but not entered."""


def walk(
    top: str,
    scope: Scope,
    max_depth: int | None = None,
    around: Callable[[str], tuple[Rules, ...]] = gitignore.around,
    withheld: Callable[[str], object] = lambda path: None,
) -> Iterator[Node]:
    """Every entry below `top`.

    `around` gives the ignore rules from outside, and `withheld` hears of private entries.
    """
    waiting = deque([(top, 1, _rules_above(top, scope, around))])
    while waiting:
        folder, depth, rules = waiting.popleft()
        in_root = scope.root_of(folder) is not None
        if in_root:
            rules = gitignore.inside(folder, rules)
        for name, is_folder in _children(folder, scope, withheld) if in_root else _ways_to_roots(folder, scope):
            path = f"{folder.rstrip('/')}/{name}"
            ignored = name in GENERATED or gitignore.is_ignored(path, is_folder, rules)
            yield Node(path, name, is_folder, depth, ignored)
            if is_folder and not ignored and depth != max_depth:
                waiting.append((path, depth + 1, rules))


def _children(folder: str, scope: Scope, withheld: Callable[[str], object]) -> Iterator[tuple[str, bool]]:
    # Folders that vanish or deny access are normal.
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if _UNSPEAKABLE.search(entry.name) or scope.hides(entry.path):
                withheld(entry.path)
            else:
                yield entry.name, entry.is_dir(follow_symlinks=False)


def _ways_to_roots(folder: str, scope: Scope) -> Iterator[tuple[str, bool]]:
    """The entries of a folder above the roots. It cannot be listed, so only the ways to the roots are given."""
    names = dict.fromkeys(root[len(folder) :].lstrip("/").split("/")[0] for root in scope.roots_below(folder))
    for name in names:
        if not name.startswith("."):
            yield name, os.path.isdir(os.path.join(folder, name))


def _rules_above(top: str, scope: Scope, around: Callable[[str], tuple[Rules, ...]]) -> tuple[Rules, ...]:
    folder = scope.root_of(top) or top
    rules = around(folder)
    for name in filter(None, top[len(folder) :].split("/")):
        rules = gitignore.inside(folder, rules)
        folder = f"{folder}/{name}"
    # Whoever asks for an ignored folder by name, or works in one, wants what is in it.
    return () if gitignore.is_ignored(top, True, rules) else rules
