"""Finds the vault that the operator's settings name, and reads its exclusions.

People write the entries of `exclude` as paths as often as patterns. One that can be read in two ways excludes what
either names, and one that can name nothing in the vault is an error.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...planner.errors import PlannerError
from ...policy.authority.scope import is_within
from ...policy.settings.notes import BrainSettings
from ..storage.home import data_folder
from .text.paths import SUFFIXES, folded
from .vault import Vault, exclusions

_HOME = re.compile(r"^\$(?:HOME|\{HOME\})(?=/|$)")
_SPECIAL = re.compile(r"[\\*?\[\]!#]")
_WILDCARD = re.compile(r"[*?\[]")
# Each may be part of a name, but only of one that the vault has.
_DOUBTFUL = {
    r"[,;，、|\n]|/\s+\S": "looks like a list; give each path an entry of its own",
    r"^[A-Za-z]:/|^[a-z]+:/|^~\w+/": "is not a path in the vault; write it relative to the vault",
    r"\$[\w{]|%\w+%": "holds a variable; write the path out",
    r"^#": "looks like a tag or a comment; name a folder or a note",
    r"""^["'“‘]|^\[\[""": "has quotation marks or a link's brackets around it; write the bare path",
}


def locate(home: Path, settings: BrainSettings) -> Vault:
    """Finds the configured vault, and opens no note. Raises `PlannerError` where there is no usable one."""
    if settings.url and not settings.vault:
        raise PlannerError(f"the vault is behind {settings.url}; run this command on that host")
    if not settings.vault:
        raise PlannerError(f"no vault is configured; set `vault` under [brain] in {data_folder(home) / 'config.toml'}")
    root = os.path.realpath(os.path.expanduser(settings.vault))
    if not os.path.isdir(root):
        raise PlannerError(f"the vault {root} is not a folder; mount it, or correct `vault` under [brain]")
    if any(is_within(os.path.realpath(held), root) for held in (home, os.path.expanduser("~"))):
        raise PlannerError(f"the vault {root} holds a whole home folder; name the folder of the notes alone")
    try:
        if patterns := _patterns_of(settings.exclude, root):
            exclusions(patterns)
    except ValueError as error:
        raise PlannerError(f"{error} (`exclude` under [brain])") from error
    return Vault(root, index_folder(home), patterns)


def index_folder(home: Path) -> str:
    """Where the index lies. It has a folder of its own, because the indexer may write all that is in it."""
    return os.path.realpath(data_folder(home) / "notes")


def _patterns_of(entries: Sequence[str], root: str) -> tuple[str, ...]:
    """Turns the exclusions into .gitignore patterns relative to the vault's real `root`. Raises `ValueError`."""
    patterns: list[str] = []
    for entry in entries:
        try:
            patterns += _patterns(entry.strip(), root, may_negate=bool(patterns))
        except ValueError as error:
            raise ValueError(f"the exclusion {entry!r} {error}") from None
    return tuple(dict.fromkeys(patterns))


def _patterns(entry: str, root: str, may_negate: bool) -> list[str]:
    if not entry or re.search(r"[\x00-\x09\x0b-\x1f]", entry):
        raise ValueError("is empty or holds a control character; write a path with forward slashes")
    if entry.startswith("!") and not _exists(root, entry.replace("\\", "/")):
        if not may_negate:
            raise ValueError("makes an exception to no exclusion; remove the !")
        return ["!" + _in_vault(entry[1:], root)]
    # A backslash is Windows's separator, or else an escape.
    escaped = [entry] if re.fullmatch(r"(?:[^\\]|\\[^\w\\])+", entry) and "\\" in entry else []
    if escaped and entry.startswith("\\"):
        return escaped
    path = _in_vault(entry.replace("\\", "/"), root)
    for doubt, problem in _DOUBTFUL.items():
        if re.search(doubt, path) and not escaped and not _exists(root, path):
            raise ValueError(problem)
    return [*escaped, *_readings(path, root)]


def _in_vault(entry: str, root: str) -> str:
    """An entry's path relative to the vault, with a leading slash where it is fixed to the vault's top."""
    path = os.path.expanduser(_HOME.sub("~", entry))
    slash = "/" * path.endswith("/")
    if path.startswith("/"):
        inside = _below(root, path)
        if inside is None and path == entry and _starts_at_the_top(root, path):
            inside = os.path.normpath(path).lstrip("/")
    elif not {".", ".."}.isdisjoint(path.split("/")):
        inside = _below(root, os.path.normpath(f"{root}/{path}"))
    else:
        return os.path.normpath(path) + slash
    if inside is None:
        raise ValueError(f"is not inside the vault {root}; name a folder or a note in it")
    if not inside:
        raise ValueError("is the whole vault; remove `vault` to switch notes off")
    return f"/{inside}{slash}"


def _below(root: str, path: str) -> str | None:
    """The rest of a path after it has entered the vault, through whatever links and in whatever letter case."""
    parts = os.path.normpath(path).split("/")
    for depth in range(2, len(parts) + 1):
        real = os.path.realpath("/".join(parts[:depth]))
        if is_within(folded(real), folded(root)):
            return "/".join([*real.split("/")[root.count("/") + 1 :], *parts[depth:]])
    return None


def _starts_at_the_top(root: str, path: str) -> bool:
    """Whether a leading slash means the vault's top, as in `/Diary/`, and not the disk's, as in `/home/me`."""
    first, _, rest = path.strip("/").partition("/")
    if _exists(root, path) or _WILDCARD.search(first):
        return True
    return not os.path.lexists(f"/{first}") and (not rest or _exists(root, first))


def _readings(path: str, root: str) -> Iterator[str]:
    bare = path.strip("/")
    first, _, rest = bare.partition("/")
    if _WILDCARD.search(path):
        yield path
    literal = _escaped(path.rstrip("/"))
    yield literal
    if not path.endswith("/"):  # Obsidian shows a note's name without its ending.
        yield from (literal + suffix for suffix in SUFFIXES)
    if rest and not path.startswith("/") and not _exists(root, first):
        yield f"**/{path}"
        if folded(first) == folded(os.path.basename(root)):
            yield from _readings(path.removeprefix(first), root)
    # The vault follows no link, so a link's notes are found only where it leads.
    if (real := os.path.realpath(f"{root}/{bare}")) != f"{root}/{bare}" and is_within(real, root) and real != root:
        yield _escaped(real.removeprefix(root))


def _escaped(path: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", path)


def _exists(root: str, path: str) -> bool:
    """Whether the vault has this path up to its first wildcard, in any case, with or without a note's ending."""
    place = root
    for name in path.strip("/").split("/"):
        if not os.path.lexists(f"{place}/{name}"):
            spellings = {folded(name + suffix) for suffix in ("", *SUFFIXES)}
            try:
                found = [other for other in os.listdir(place) if folded(other) in spellings]
            except OSError:
                return False
            if not found:
                return place != root and "*" in name and "," not in name
            name = found[0]
        place = f"{place}/{name}"
    return True
