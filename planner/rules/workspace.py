"""The evidence, arranged for looking names up."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import cached_property, lru_cache

from ..evidence import Entry, Evidence
from ..request import Request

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

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])\d*|\d+|[^\W\d_a-zA-Z]+")


def fold(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def extension(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()


def singular(word: str) -> str:
    """Enough to match `histories` with `history`; both sides of a comparison go through it."""
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    return word.removesuffix("s") if len(word) > 3 else word


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    return tuple(singular(word.casefold()) for word in _NAME_WORD.findall(unicodedata.normalize("NFC", name)))


@lru_cache(maxsize=4096)
def stem_words(path: str) -> tuple[str, ...]:
    return name_words(posixpath.splitext(posixpath.basename(path))[0])


class Workspace:
    def __init__(self, request: Request, evidence: Evidence) -> None:
        self.text = request.text
        self.has_pasted_text = "\n" in request.text.strip() or "```" in request.text
        self.evidence = evidence
        self.cwd = posixpath.normpath(request.cwd)
        self.home = request.home
        self.held = {held.path: held for held in evidence.held}
        self.by_path = {entry.path: entry for entry in evidence.entries}
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in evidence.entries:
            self._by_name[fold(entry.path.rpartition("/")[2])].append(entry)

    def locate(self, spelling: str) -> str:
        """As the evidence would write it: relative inside the session's directory, otherwise absolute."""
        first, slash, rest = spelling.partition("/")
        if first in ("~", "$HOME"):
            spelling = self.home + slash + rest
        path = posixpath.normpath(posixpath.join(self.cwd, spelling))
        return "." if path == self.cwd else path.removeprefix(self.cwd.rstrip("/") + "/")

    def matches(self, spelling: str) -> list[Entry]:
        """The entry at that path; failing that, in another letter case; failing that, deeper in the tree."""
        namesakes = self._by_name.get(fold(spelling.rstrip("/").rpartition("/")[2]))
        if not namesakes:
            return []
        path = self.locate(spelling)
        if path in self.by_path:
            return [self.by_path[path]]
        folded = fold(path)
        same = [entry for entry in namesakes if fold(entry.path) == folded]
        if same or spelling.startswith(("/", "~", "./", "../")):
            return same
        return [entry for entry in namesakes if fold(entry.path).endswith("/" + folded)]

    def below(self, folder: str) -> list[Entry]:
        if folder == ".":
            return [entry for entry in self.evidence.entries if not entry.path.startswith("/")]
        return [entry for entry in self.evidence.entries if entry.path.startswith(folder + "/")]

    def holds(self, path: str) -> bool:
        held = self.held.get(path)
        return held is not None and held.whole and not held.stale

    @cached_property
    def by_word(self) -> dict[str, list[Entry]]:
        """Files by each word of their names."""
        index: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.evidence.entries:
            if entry.kind == "file":
                for word in set(stem_words(entry.path)):
                    index[word].append(entry)
        return index
