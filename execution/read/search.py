"""The `search_files` reader: by name, content, age and size."""

import heapq
import os
import re
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ...policy.redaction import mask_private_keys, redact
from ...policy.scope import shown
from .protocol import Access, Finding, Passage, Skip
from .text import read_text
from .walk import Node, walk

MAX_SEARCHED_BYTES = 1 << 20
MAX_LINES_PER_FILE = 8
MAX_LINE_CHARS = 200
_DEFINITION = re.compile(r"\s*(?:(?:export|async|pub|public|static)\s+)*(?:def|class|function|func|fn|type|struct)\b")


class Hit(NamedTuple):
    node: Node
    size: int
    modified: float


_ORDER: dict[str, Callable[[Hit], Any]] = {
    "name": lambda hit: (hit.node.depth, hit.node.path),
    "newest": lambda hit: (-hit.modified, hit.node.path),
    "oldest": lambda hit: (hit.modified, hit.node.path),
    "largest": lambda hit: (-hit.size, hit.node.path),
    "smallest": lambda hit: (hit.size, hit.node.path),
}


def search_files(arguments: dict[str, Any], access: Access) -> Finding:
    top = os.path.realpath(os.path.join(access.cwd, arguments["path"]))
    if refusal := access.scope.search_refusal(top):
        raise Skip(refusal)
    if not os.path.exists(top):
        raise Skip("no such file or directory")
    search = _Search(top, arguments, access)
    by_content = arguments["target"] == "content"
    passages = search.lines() if by_content else search.names()
    if not passages and (search.unfinished or not search.is_listing):
        # The agent's own search may well do better, and "nothing found" would put it off trying.
        raise Skip("nothing found in the time allowed" if search.unfinished else "nothing found")
    notes = [f"{len(passages)} of {search.total}"] if search.total > len(passages) else []
    notes += ["stopped early, so there may be more"] * search.unfinished
    return Finding(tuple(passages), "; ".join(notes), quotes=by_content)


class _Search:
    def __init__(self, top: str, arguments: dict[str, Any], access: Access) -> None:
        self.top, self.arguments, self.access = top, arguments, access
        self.total = 0
        self.unfinished = False
        limits = ("newer_than_s", "older_than_s", "min_bytes", "max_bytes")
        self.measures = arguments["sort"] != "name" or any(arguments[limit] is not None for limit in limits)
        self.is_listing = arguments["target"] == "files" and arguments["pattern"] == "*" and not self.measures

    def names(self) -> list[Passage]:
        def counted() -> Iterator[Hit]:
            for hit in self._hits(self.arguments["pattern"], self.arguments["file_glob"]):
                self.total += 1
                yield hit

        best = heapq.nsmallest(self.arguments["limit"], counted(), key=_ORDER[self.arguments["sort"]])
        if self.is_listing:
            best.sort(key=lambda hit: hit.node.path.split("/"))
        return [Passage(self._describe(hit), hit.node.path) for hit in best]

    def lines(self) -> list[Passage]:
        try:
            pattern = re.compile(self.arguments["pattern"], re.MULTILINE | re.I * self.arguments["ignore_case"])
        except re.error as error:
            raise Skip(f"not a regular expression: {error}") from None
        files = (hit.node for hit in self._hits(self.arguments["file_glob"]) if not hit.node.is_folder)
        ranked = filter(None, (self._matches(node, pattern) for node in files))
        best = heapq.nsmallest(self.arguments["limit"], ranked)
        return [passage for _, passages in best for passage in passages][: self.arguments["limit"]]

    def _matches(self, node: Node, pattern: re.Pattern[str]) -> tuple[Any, list[Passage]] | None:
        """A file's rank and matching lines. One that defines what was asked for comes first."""
        try:
            content = read_text(node.path, MAX_SEARCHED_BYTES).content
        except Skip:
            return None
        if not pattern.search(content):
            return None
        found = [(n, line) for n, line in enumerate(mask_private_keys(content).split("\n"), 1) if pattern.search(line)]
        if not found:
            return None
        self.total += len(found)
        rank = (not any(_DEFINITION.match(line) for _, line in found), -len(found), node.depth, node.path)
        name = shown(node.path, self.access.cwd)
        most = self.arguments["limit"] if node.path == self.top else MAX_LINES_PER_FILE
        return rank, [Passage(f"{name}:{number}: {_excerpt(line)}", node.path) for number, line in found[:most]]

    def _hits(self, *globs: str | None) -> Iterator[Hit]:
        kind, depth = self.arguments["kind"], self.arguments["depth"]
        if kind == "any" and self.measures:
            kind = "file"
        is_file = os.path.isfile(self.top)
        alone = [Node(self.top, os.path.basename(self.top), False, 1, False)]
        for node in alone if is_file else walk(self.top, self.access.scope, depth):
            if self.access.out_of_time():
                self.unfinished = True
                return
            # A folder's own listing names what git ignores, as `ls` would.
            if node.ignored and not (depth == 1 and self.arguments["target"] == "files"):
                continue
            if kind in ("any", "folder" if node.is_folder else "file") and all(self._fits(node, g) for g in globs):
                with suppress(OSError):
                    yield from self._measured(node)

    def _fits(self, node: Node, glob: str | None) -> bool:
        if glob in (None, "*"):
            return True
        glob = str(glob).removeprefix("./").replace("**/", "*" if "/" in str(glob).removeprefix("**/") else "")
        name, glob = (
            unicodedata.normalize("NFC", s) for s in (shown(node.path, self.top) if "/" in glob else node.name, glob)
        )
        return (
            fnmatchcase(name.casefold(), glob.casefold()) if self.arguments["ignore_case"] else fnmatchcase(name, glob)
        )

    def _measured(self, node: Node) -> Iterator[Hit]:
        if not self.measures:
            yield Hit(node, 0, 0)
            return
        status = os.lstat(node.path)
        age, limits = time.time() - status.st_mtime, self.arguments
        if _between(limits["older_than_s"], age, limits["newer_than_s"]) and _between(
            limits["min_bytes"], status.st_size, limits["max_bytes"]
        ):
            yield Hit(node, status.st_size, status.st_mtime)

    def _describe(self, hit: Hit) -> str:
        name = shown(hit.node.path, self.access.cwd) + "/" * hit.node.is_folder
        modified = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(hit.modified))
        return f"{name}  {hit.size} bytes  {modified}" if self.measures else name


def _between(low: float | None, value: float, high: float | None) -> bool:
    return (low is None or low <= value) and (high is None or value <= high)


def _excerpt(line: str) -> str:
    # Redact before cutting, and before the path is put in front: either could disguise a secret.
    line = redact(line.strip()[: 20 * MAX_LINE_CHARS])
    return line if len(line) <= MAX_LINE_CHARS else line[:MAX_LINE_CHARS] + " [cut]"
