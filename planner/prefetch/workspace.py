"""The request and its evidence, arranged for looking names up."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

from ..evidence import Entry, Evidence, Fact, Request
from ..language.clause import Name
from ..language.mentions import cut, is_path_shaped, spellings
from ..language.quoting import own_lines, without_pasted, without_the_middle

_DOCUMENTS = "md markdown txt rst org adoc csv tsv pdf doc docx odt hwp hwpx xls xlsx ods ppt pptx"
_BINARIES = """
    7z avi bin bmp bz2 class db deb dll doc docx exe flac gif gz heic hwp hwpx ico iso jar jpeg jpg mkv mov mp3 mp4
    o ods odt ogg pdf png ppt pptx pyc rar rpm so sqlite tar tgz wav webp whl xls xlsx xz zip
"""
_OTHERS = """
    bak bash bat c cc cfg cjs conf cpp crt cs css dart diff env example go gradle h hpp htm html ics ini ipynb java js
    json jsonl jsx key kt lock log lua mjs out patch pem php pl properties proto ps1 pub py rb rs scss service sh sql
    svg swift swp tex tf tfvars tmp toml ts tsx vue xml yaml yml zsh
"""
DOCUMENTS = frozenset(_DOCUMENTS.split())
BINARIES = frozenset(_BINARIES.split())
EXTENSIONS = DOCUMENTS | BINARIES | frozenset(_OTHERS.split())

_SETTINGS = frozenset({"cfg", "conf", "ini", "toml", "yaml", "yml"})
MAX_TURNS_AGO = 3

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])\d*|\d+|[^\W\d_a-zA-Z]+")


def fold(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


@lru_cache(maxsize=4096)
def extension(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()


def has_text(entry: Entry) -> bool:
    return entry.kind == "file" and entry.size > 0 and extension(entry.path) not in BINARIES


def singular(word: str) -> str:
    """A word's singular, just enough to match `histories` with `history`. Both sides of a comparison use it."""
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    return word.removesuffix("s") if len(word) > 3 else word


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    return tuple(singular(word.casefold()) for word in _NAME_WORD.findall(unicodedata.normalize("NFC", name)))


@lru_cache(maxsize=4096)
def stem_words(path: str) -> tuple[str, ...]:
    return name_words(posixpath.splitext(posixpath.basename(path))[0])


@lru_cache(maxsize=4096)
def path_words(path: str) -> frozenset[str]:
    """The words of a path's name and of its folder's, and what its extension says."""
    folder = posixpath.basename(posixpath.dirname(path))
    return frozenset((*stem_words(path), *name_words(folder), *["config"] * (extension(path) in _SETTINGS)))


class Workspace:
    def __init__(self, request: Request, evidence: Evidence) -> None:
        self.text = request.text
        self.words = without_the_middle(lines := own_lines(request.text))
        self.is_cut = self.words != lines
        self.has_pasted_text = "\n" in request.text.strip() or "```" in request.text
        self.evidence = evidence
        self.cwd = posixpath.normpath(request.cwd)
        self.home = request.home
        self.held = {held.path: held for held in evidence.held}
        self.by_path = {entry.path: entry for entry in evidence.entries}
        self._facts: dict[str, list[Fact]] = defaultdict(list)
        for fact in evidence.facts:
            self._facts[fact.kind].append(fact)
        # A turn looks up a few dozen words. Searching one string for them costs less than building an index.
        self._folded = fold("\0".join(self.by_path) + "\0")

    def facts(self, kind: str) -> list[Fact]:
        return self._facts.get(kind, [])

    def texts(self, kind: str) -> list[str]:
        return [fact.text for fact in self.facts(kind)]

    def size_of(self, path: str) -> int:
        return self.by_path[path].size if path in self.by_path else 0

    def locate(self, spelling: str) -> str:
        """A path as the evidence would write it: relative inside the session's directory, otherwise absolute."""
        first, slash, rest = spelling.partition("/")
        if first in ("~", "$HOME"):
            spelling = self.home + slash + rest
        path = posixpath.normpath(posixpath.join(self.cwd, spelling))
        return "." if path == self.cwd else path.removeprefix(self.cwd.rstrip("/") + "/")

    def path_of(self, name: Name) -> str:
        return name.entry.path if name.entry else self.locate(name.text)

    def matches(self, spelling: str) -> list[Entry]:
        """The entry at that path; failing that, in another letter case; failing that, deeper in the tree."""
        name = fold(spelling.rstrip("/").rpartition("/")[2])
        if not name or name + "\0" not in self._folded:
            return []
        path = self.locate(spelling)
        if path in self.by_path and fold(path.rpartition("/")[2]) == name:
            return [self.by_path[path]]
        namesakes = self._by_name.get(name, [])
        folded = fold(path)
        same = [entry for entry in namesakes if fold(entry.path) == folded]
        if same or spelling.startswith(("/", "~", "./", "../")):
            return same
        return [entry for entry in namesakes if fold(entry.path).endswith("/" + folded)]

    def holds(self, path: str) -> bool:
        held = self.held.get(path)
        return held is not None and held.whole and not held.stale

    def was_just_written(self, path: str) -> bool:
        """Whether the agent has just written a file, and so knows what it needs of it."""
        held = self.held.get(path)
        return held is not None and held.how == "written" and not held.stale and held.turns_ago <= MAX_TURNS_AGO

    @cached_property
    def files(self) -> list[Entry]:
        """The entries that have text."""
        return [entry for entry in self.evidence.entries if has_text(entry)]

    @cached_property
    def said(self) -> frozenset[str]:
        """The request's words, in the form that those of a name have."""
        return frozenset(name_words.__wrapped__(self.words))

    @cached_property
    def spoken_of(self) -> list[str]:
        """The files that the last request named, or else those that the last turn handled."""
        for words in map(without_pasted, self.texts("earlier_request")[-1:]):
            spelled = (cut(words, span) for spelling in spellings(words) for span in spelling.cuts)
            found = (self.matches(name) for name in spelled if is_path_shaped(name))
            if named := [entries[0].path for entries in found if len(entries) == 1]:
                return list(dict.fromkeys(named))
        latest = min((held.turns_ago for held in self.evidence.held), default=0)
        return [held.path for held in self.evidence.held if held.turns_ago == latest <= MAX_TURNS_AGO]

    def with_any(self, words: Iterable[str]) -> frozenset[str]:
        """The paths that have one of these words, which are folded and singular."""
        return frozenset[str]().union(*(self._by_word.get(word, ()) for word in words))

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.by_path:
            for word in path_words(path):
                paths[word].append(path)
        return paths

    @cached_property
    def _by_name(self) -> dict[str, list[Entry]]:
        entries = defaultdict(list)
        for path, entry in zip(self._folded.split("\0"), self.by_path.values(), strict=False):
            entries[path.rpartition("/")[2]].append(entry)
        return entries
