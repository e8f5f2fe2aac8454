"""Which files are notes, and where their index lies."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pathspec import GitIgnoreSpec

from ...policy.scope import Scope
from ..read.protocol import Skip
from ..read.text import read_text
from .masking import masked

SUFFIXES = (".md", ".markdown", ".txt")
MAX_NOTE_BYTES = 2 << 20
_CREDENTIALS = Scope()


@dataclass(frozen=True)
class Vault:
    """A note's path is relative to the vault, here and in the index."""

    root: str
    """Absolute, with its links resolved."""
    index_folder: str
    exclude: Sequence[str] = ()

    @property
    def index_file(self) -> str:
        return f"{self.index_folder}/index.db"

    def hides(self, path: str) -> bool:
        """Whether an entry of a folder that is not hidden is. A folder's path ends in a slash."""
        name = path.rstrip("/").rpartition("/")[2]
        if name.startswith(".") or name == "node_modules" or _CREDENTIALS.hides(name):
            return True
        return bool(self.exclude) and exclusions(tuple(self.exclude)).match_file(path)

    def allows(self, path: str) -> bool:
        *folders, _ = path.split("/")
        above = ("/".join(folders[:depth]) + "/" for depth in range(1, len(folders) + 1))
        return path.lower().endswith(SUFFIXES) and all(folders) and not any(map(self.hides, (*above, path)))

    def read(self, path: str, narrow: Callable[[str], str] = str) -> str:
        """The note as it is now, with its secrets masked before anything can cut them. Raises `Skip`."""
        if not self.allows(path):
            raise Skip("not a note, or excluded")
        return masked(read_text(f"{self.root}/{path}", MAX_NOTE_BYTES).content, narrow)

    def walk(self, skipped: Callable[[str, str], object]) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Every note. It follows no link, and raises `OSError` only for the vault itself."""
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            try:
                with os.scandir(f"{self.root}/{folder}") as listing:
                    entries = list(listing)
            except OSError as error:
                if not folder:
                    raise
                skipped(folder, str(error.strerror).lower())
                continue
            for entry in entries:
                is_folder, is_link = entry.is_dir(follow_symlinks=False), entry.is_symlink()
                path = folder + entry.name + "/" * is_folder
                if not (is_folder or is_link or path.lower().endswith(SUFFIXES)) or self.hides(path):
                    continue
                if is_link:
                    skipped(path, "a link, which is never followed")
                elif not can_be_shown(entry.name):
                    skipped(ascii(path)[1:-1], "its name holds a control character, or is not UTF-8")
                elif is_folder:
                    waiting.append(path)
                else:
                    yield path, entry


def can_be_shown(name: str) -> bool:
    """`isprintable` alone would refuse no-break spaces and joined emoji."""
    return name.isprintable() or not any(c < " " or "\x7f" <= c <= "\x9f" or "\ud800" <= c <= "\udfff" for c in name)


@lru_cache(maxsize=8)
def exclusions(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    """Raises `ValueError` for a malformed pattern."""
    return GitIgnoreSpec.from_lines(patterns)
