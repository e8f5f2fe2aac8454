"""Decides what git ignores.

pathspec will not do for a walk: its patterns also match what lies below an entry, so `!*/` lets every file back in,
and they backtrack, so a hostile one could freeze Hermes. These match one entry, and never go back over a wildcard.
"""

import os
import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import PurePath
from typing import NamedTuple

from .git import users_config
from .text import bytes_as_text

# A bracket that is left open takes the rest of its line, as an empty piece, so that no later one is scanned again.
_PIECE = re.compile(r"(\\.|\[[!^]?+\]?+(?:\[:[a-z]+:\]|\\.|[^\]])*+\]|\*++|[^\[])|\[.*", re.DOTALL)
_MEMBER = re.compile(r"\[:([a-z]+):\]|(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_NOTHING = "(?!)"


class Rules(NamedTuple):
    """One file of patterns."""

    folder: str
    """Empty for the user's own file, which holds from the top of each repository."""
    text: str
    """A character for each byte, since git compares bytes."""


def is_ignored(path: str, is_folder: bool, in_force: tuple[Rules, ...]) -> bool:
    """Whether git ignores an entry whose own folder is not ignored. `in_force` is weakest first."""
    for folder, text in reversed(in_force):
        if folder and (verdict := _verdict(text, path[len(folder) + 1 :] + "/" * is_folder)) is not None:
            return verdict
    return False


def inside(folder: str, outer: tuple[Rules, ...]) -> tuple[Rules, ...]:
    """The rules for a folder's entries. A repository owes nothing to the one around it, but for the user's own."""
    files = [f"{folder}/.gitignore"]
    if os.path.lexists(f"{folder}/.git"):
        outer = tuple(rules for own in outer if not own.folder for rules in (own, Rules(folder, own.text)))
        files.insert(0, f"{folder}/.git/info/exclude")
    return (*outer, *(Rules(folder, text) for text in map(bytes_as_text, files) if text))


def around(root: str) -> tuple[Rules, ...]:
    """The rules that reach a root from outside it, where a confined worker cannot look."""
    above = [str(folder) for folder in PurePath(root).parents][:-1]
    repository = next((place for place, folder in enumerate(above) if os.path.lexists(f"{folder}/.git")), None)
    own = bytes_as_text(os.path.realpath(users_config(os.path.expanduser("~")).ignore_file))
    rules: tuple[Rules, ...] = (Rules("", own),) if own else ()
    for folder in () if repository is None else reversed(above[: repository + 1]):
        rules = inside(folder, rules)
    return rules


@lru_cache(maxsize=4096)
def _verdict(text: str, relative: str) -> bool | None:
    path, (lines, compiled) = os.fsencode(relative).decode("latin-1"), _patterns(text)
    return next((line[0] != "!" for plain, line in lines if plain in path and compiled(line).fullmatch(path)), None)


@lru_cache(maxsize=64)
def _patterns(text: str) -> tuple[list[tuple[str, str]], Callable[[str], re.Pattern[str]]]:
    """A file's patterns, last first since that one wins. Each is compiled once a path holds its plain part."""
    lines = [line for line in reversed(re.split("\r?\n", text)) if line.strip(" ") and not line.startswith("#")]
    plain = (max(re.split("[!*?/ ]", re.split(r"[\[\\]", line)[0]), key=len) for line in lines)
    compiled = cache(lambda line: re.compile(_expression(line.removeprefix("!")), re.DOTALL))
    return list(zip(plain, lines, strict=True)), compiled


def _expression(line: str) -> str:
    pieces = _PIECE.findall(line)
    while pieces[-1:] == [" "]:
        pieces.pop()
    ending = pieces.pop() if pieces[-1:] == ["/"] else "/?"
    names: list[list[str]] = [[]]
    for piece in pieces:
        if piece in ("/", "\\/"):
            names.append([])
        else:
            names[-1].append(piece)
    if not any("/" in piece for piece in pieces):
        return f"(?:.*/(?=.))?+{_name(names[0])}{ending}"
    if _is_any_depth(names[-1]):
        names.append(["*"])
    # The runs of names between each `**` and the next.
    runs: list[list[str]] = [[]]
    for name in names if names[0] else names[1:]:
        if _is_any_depth(name):
            runs.append([])
        else:
            runs[-1].append(_name(name))
    folders, last = ["".join(f"{name}/" for name in run) for run in runs[:-1]], "/".join(runs[-1]) + ending
    middle = "".join(f"(?>(?:[^/]++/)*?{run})" for run in folders[1:])
    return f"{folders[0]}{middle}(?:[^/]++/)*?{last}" if folders else last


def _is_any_depth(name: list[str]) -> bool:
    return len(name) == 1 and name[0].startswith("**")


def _name(pieces: list[str]) -> str:
    """The expression for one name. It takes each run between two stars where it first fits, and never retries."""
    runs = [""]
    for piece in pieces:
        if piece.startswith("*"):
            runs.append("")
        else:
            runs[-1] += _character(piece)
    middle = "".join(f"(?>[^/]*?{run})" for run in runs[1:-1])
    return f"(?>(?=[^/]){runs[0]}{middle}{f'[^/]*{runs[-1]}' if len(runs) > 1 else ''}(?![^/]))"


def _character(piece: str) -> str:
    if piece == "?":
        return "[^/]"
    if piece in ("", "\\"):  # Left open, which git takes for a malformed pattern.
        return _NOTHING
    if not piece.startswith("["):
        return re.escape(piece[-1])
    is_negated, members = piece[1] in "!^", ""
    for named, low, high in _MEMBER.findall(piece[1 + is_negated : -1]):
        if named and named not in _CLASSES:
            return _NOTHING
        is_range = high and low[-1] < high[-1]
        members += _CLASSES[named] if named else re.escape(low[-1]) + (f"-{re.escape(high[-1])}" if is_range else "")
    return f"(?!/)[{'^' * is_negated}{members}]"
