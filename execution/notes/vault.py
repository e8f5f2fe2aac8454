"""Which files are notes, and where their index lies."""

import codecs
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from ...policy.authority.scope import Scope
from ..files.text import read_text
from ..sandbox.protocol import Skip
from .text.markdown import parse
from .text.paths import folded, has_note_suffix

MAX_NOTE_BYTES = 2 << 20
LAST_RUN = "last-run.json"
_CREDENTIALS = Scope()
_CONTROL_OR_NOT_UTF8 = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Vault:
    """A folder of notes and the place of its index. A note's path is always relative to the vault."""

    root: str
    """Absolute, with its links resolved."""
    index_folder: str
    exclude: Sequence[str] = ()
    """Patterns as in .gitignore."""

    @property
    def index_file(self) -> str:
        return f"{self.index_folder}/index.db"

    @property
    def model_folder(self) -> str:
        return f"{self.index_folder}/model"

    @property
    def vectors_folder(self) -> str:
        return f"{self.index_folder}/vectors"

    def hides(self, path: str) -> bool:
        """Whether an entry is left out, whatever the folders above it. A folder's path ends in a slash."""
        name = path.rstrip("/").rpartition("/")[2]
        if name.startswith(".") or name == "node_modules" or _CREDENTIALS.hides(name):
            return True
        return bool(self.exclude) and exclusions(tuple(self.exclude))(folded(path))

    def allows(self, path: str) -> bool:
        *folders, _ = path.split("/")
        above = ("/".join(folders[:depth]) + "/" for depth in range(1, len(folders) + 1))
        return has_note_suffix(path) and all(folders) and not any(map(self.hides, (*above, path)))

    def read(self, path: str) -> str:
        """The note as it is now. Quote only what `markdown.parse` keeps of it. Raises `Skip`."""
        if not self.allows(path):
            raise Skip("not a note, or excluded")
        return read_text(f"{self.root}/{path}", MAX_NOTE_BYTES).content

    def walk(self, skipped: Callable[[str, str], object]) -> Iterator[str]:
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
                if not (is_folder or is_link or has_note_suffix(path)) or self.hides(path):
                    continue
                if is_link:
                    skipped(path, "a link, which is never followed")
                elif not can_be_shown(entry.name):
                    skipped(ascii(path)[1:-1], "its name holds a control character, or is not UTF-8")
                elif is_folder:
                    waiting.append(path)
                else:
                    yield path


class LastRun(NamedTuple):
    """What the last run over the notes left on record, for `status` and for deciding when the next is due."""

    root: str
    time: float
    scan_s: float = 0
    """How long it took to find what had changed, which is all that a run costs when nothing has."""
    notes: int = 0
    skipped: int = 0
    error: str | None = None
    state: str = ""
    """The stamps of the files that it left, which tell whether anything has touched them since."""

    @classmethod
    def load(cls, vault: Vault, folder: str = "") -> Self | None:
        """The record in a folder, by default the indexer's. One that cannot be read brings the next run forward."""
        with suppress(OSError, ValueError, TypeError), open(f"{folder or vault.index_folder}/{LAST_RUN}", "rb") as file:
            run = cls(**json.load(file))
            return run if run.root == vault.root else None
        return None


def can_be_shown(name: str) -> bool:
    """Whether a name is safe to print. `isprintable` would refuse no-break spaces and joined emoji."""
    return not _CONTROL_OR_NOT_UTF8.search(name)


@lru_cache(maxsize=8)
def exclusions(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Tells whether a folded path is excluded. Raises `ValueError` for a malformed pattern."""
    from pathspec import GitIgnoreSpec  # Most vaults have no exclusions, and most turns no vault.

    return GitIgnoreSpec.from_lines(map(folded, patterns)).match_file


def stamp_of(file: str) -> str:
    """A text that changes whenever anything writes the file."""
    try:
        status = os.stat(file)
    except FileNotFoundError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def preload() -> None:
    """Imports what reading a note needs, for a process that is about to be confined and can then import nothing."""
    codecs.lookup("utf-8-sig")
    exclusions(("a",))
    parse("---\ntitle: é\naliases: [a\n---\n# a\n[a](http://é.example/é.md) &amp; <b>")
