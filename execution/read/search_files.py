"""The `search_files` capability: it searches a folder by name, content, age and size, and names what it passed over."""

import heapq
import os
import re
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ...planner.calls import Arguments
from ...planner.capabilities.record import Locate
from ...policy.authority.scope import is_within, shown
from ..files import gitignore
from ..files.gitignore import Rules
from ..files.lines import CUT, Hit, Searched, search_file
from ..files.walk import Node, walk
from ..sandbox.protocol import Access, Finding, Passage, Skip, Supplies
from .reader import Reader

if TYPE_CHECKING:
    from ..evidence.situation import Situation

_HIT = re.compile(r":(-?\d+): (.*)", re.DOTALL)
MAX_LINES_PER_FILE = 8
MAX_GAPS_NAMED = 3
WITHHELD = "[not shown]"
_LOG = re.compile(r"\.(?:log|out|err|jsonl)(?:[.-][\d-]+)?$|(?:^|/)logs?/", re.IGNORECASE)
_DEFINITION = re.compile(r"\s*(?:(?:export|async|pub|public|static)\s+)*(?:def|class|function|func|fn|type|struct)\b")


@dataclass
class SearchFiles:
    pattern: str = field(default="*", metadata={"min_length": 1})
    """A glob for `files`; a regular expression for `content`."""
    target: Literal["files", "content"] = "files"
    path: str = "."
    file_glob: str | None = None
    ignore_case: bool = False
    kind: Literal["file", "folder", "any"] = "any"
    depth: int | None = field(default=None, metadata={"ge": 1})
    """1 lists a folder's own entries."""
    newer_than_s: int | None = field(default=None, metadata={"ge": 0})
    older_than_s: int | None = field(default=None, metadata={"ge": 0})
    min_bytes: int | None = field(default=None, metadata={"ge": 0})
    max_bytes: int | None = field(default=None, metadata={"ge": 0})
    sort: Literal["name", "newest", "oldest", "largest", "smallest"] = "name"
    limit: int = field(default=50, metadata={"ge": 1, "le": 500})


def search_files(arguments: Arguments, access: Access) -> Finding:
    top = os.path.realpath(os.path.join(access.cwd, arguments["path"]))
    if refusal := access.scope.search_refusal(top):
        raise Skip(refusal)
    if not os.path.exists(top):
        raise Skip("no such file or directory")
    search = Search(top, SearchFiles(**arguments), access)
    by_content = arguments["target"] == "content"
    passages = search.lines() if by_content else search.names()
    if not passages and (search.unfinished or not search.is_listing):
        # The agent's own search may well do better, and "nothing found" would put it off trying.
        raise Skip("nothing found in the time allowed" if search.unfinished else "nothing found")
    return Finding(tuple(passages), "; ".join(search.notes(len(passages))), quotes=by_content)


class Found(NamedTuple):
    node: Node
    size: int
    modified: float


_ORDER: dict[str, Callable[[Found], Any]] = {
    "name": lambda hit: (hit.node.depth, hit.node.path),
    "newest": lambda hit: (-hit.modified, hit.node.path),
    "oldest": lambda hit: (hit.modified, hit.node.path),
    "largest": lambda hit: (-hit.size, hit.node.path),
    "smallest": lambda hit: (hit.size, hit.node.path),
}


class Search:
    def __init__(self, top: str, asked: SearchFiles, access: Access) -> None:
        self.top, self.asked, self.access = top, asked, access
        self.total = 0
        self.unfinished = False
        self.remarks: dict[str, None] = {}
        self.gaps: dict[str, list[str]] = {}
        """What was left out, with the paths that it concerns."""
        limits = (asked.newer_than_s, asked.older_than_s, asked.min_bytes, asked.max_bytes)
        self.measures = asked.sort != "name" or any(limit is not None for limit in limits)
        self.is_listing = asked.target == "files" and asked.pattern == "*" and not self.measures

    def notes(self, given: int) -> Iterator[str]:
        if self.total > given:
            yield f"{given} of {self.total}"
        yield from self.remarks
        if self.unfinished:
            yield "stopped early, so there may be more"
        if not self.access.scope.root_of(self.top):
            yield "left out: what lies outside the readable folders"
        for gap, paths in self.gaps.items():
            named = ", ".join(shown(path, self.access.cwd) for path in sorted(paths)[:MAX_GAPS_NAMED])
            yield f"left out: {gap}{f', in {named}' * bool(paths)}{' and others' * (len(paths) > MAX_GAPS_NAMED)}"

    def names(self) -> list[Passage]:
        def counted() -> Iterator[Found]:
            for hit in self._found(self.asked.pattern, self.asked.file_glob):
                self.total += 1
                yield hit

        best = heapq.nsmallest(self.asked.limit, counted(), key=_ORDER[self.asked.sort])
        if self.is_listing:
            best.sort(key=lambda hit: hit.node.path.split("/"))
        return [Passage(self._describe(hit), hit.node.path) for hit in best]

    def lines(self) -> list[Passage]:
        try:
            composed = unicodedata.normalize("NFC", self.asked.pattern)
            pattern = re.compile(composed, re.MULTILINE | re.I * self.asked.ignore_case)
        except re.error as error:
            raise Skip(f"not a regular expression: {error}") from None
        best = heapq.nsmallest(self.asked.limit, self._ranked(pattern))
        passages = [passage for _, passages in best for passage in passages][: self.asked.limit]
        # A result that the briefing has to cut keeps far less.
        sizes = accumulate(len(passage.text) + 1 for passage in passages)
        return [passage for passage, size in zip(passages, sizes, strict=True) if size <= self.access.max_chars // 3]

    def _ranked(self, pattern: re.Pattern[str]) -> Iterator[tuple[Any, list[Passage]]]:
        """Each file's rank and matching lines. One that defines what was asked for comes first."""
        for node in (hit.node for hit in self._found(self.asked.file_glob) if not hit.node.is_folder):
            try:
                file = search_file(node.path, pattern, self.access.out_of_time)
            except TimeoutError:
                self.unfinished = True
                return
            if file and file.gap:
                self._leave_out(file.gap, node.path)
            if file and file.hits:
                self.total += len(file.hits)
                defines = any(_DEFINITION.match(file.lines[hit.row]) for hit in file.hits[:1_000])
                yield (not defines, -len(file.hits), node.depth, node.path), list(self._passages(file))

    def _passages(self, file: Searched) -> Iterator[Passage]:
        name = shown(file.path, self.access.cwd)
        for hit in self._chosen(file, name):
            if (excerpt := file.excerpt(hit)) is None:
                self._leave_out("what may hold a secret")
                continue
            if file.path != self.top and file.may_tell_a_secret(hit):
                excerpt = WITHHELD
                self.remarks["a line that may tell a secret is given by its place alone"] = None
            if CUT in excerpt:
                self.remarks["long lines are cut"] = None
            if file.first_number < 0:
                self.remarks["a negative line number counts from the end"] = None
            yield Passage(f"{name}:{file.first_number + hit.row}: {excerpt}", file.path)

    def _chosen(self, file: Searched, name: str) -> Sequence[Hit]:
        """The hits to give of a file. Of a log, the last come first, since a later cut keeps the first."""
        most = self.asked.limit if file.path == self.top else MAX_LINES_PER_FILE
        overflows = file.path == self.top and len(file.hits) > most
        if not overflows and not (_LOG.search(name) and len(file.hits) > MAX_LINES_PER_FILE):
            return file.hits[:most]
        self.remarks["last lines first"] = None
        if overflows and not file.gap:
            self.remarks[f"the first match is on line {file.hits[0].row + 1}"] = None
        return file.hits[: -most - 1 : -1]

    def _leave_out(self, gap: str, path: str | None = None) -> None:
        self.gaps.setdefault(gap, []).extend([path] if path else [])

    def _found(self, *globs: str | None) -> Iterator[Found]:
        kind = "file" if self.asked.kind == "any" and self.measures else self.asked.kind

        def is_wanted(node: Node) -> bool:
            is_of_kind = kind in ("any", "folder" if node.is_folder else "file")
            return is_of_kind and all(self._fits(node, glob) for glob in globs)

        def is_named(node: Node) -> bool:
            """Whether the request names a file or its folder of logs, which overrides git's ignoring it."""
            is_log = self.top != self.access.cwd and _LOG.search(shown(node.path, self.access.cwd)) is not None
            return not node.is_folder and (is_log or any(glob and not re.search(r"[*?\[]", glob) for glob in globs))

        is_shallow = self.asked.depth == 1 and self.asked.target == "files"
        for node in self._nodes(is_wanted):
            if self.access.out_of_time():
                self.unfinished = True
                return
            is_listed = not node.ignored or is_shallow or is_named(node)
            if node.is_folder:
                is_unseen = node.ignored and node.depth != self.asked.depth
            else:
                is_unseen = not is_listed and is_wanted(node)
            # Hermes's search passes over hidden names too, and would find only bytecode in a `__pycache__`.
            if is_unseen and not node.name.startswith((".", "__pycache__")):
                self._leave_out("what git ignores")
            if is_listed and is_wanted(node):
                with suppress(OSError):
                    yield from self._measured(node) if self.measures else [Found(node, 0, 0)]

    def _nodes(self, is_wanted: Callable[[Node], bool]) -> Iterator[Node]:
        def withheld(path: str) -> None:
            name, is_folder = os.path.basename(path), os.path.isdir(path)
            if not name.startswith(".") and (is_folder or is_wanted(Node(path, name, False, 1, False))):
                self._leave_out("private files")

        def around(root: str) -> tuple[Rules, ...]:
            return tuple(Rules(*rules) for rules in self.access.facts.get(root, ()))

        if os.path.isfile(self.top):
            return iter([Node(self.top, os.path.basename(self.top), False, 1, False)])
        return walk(self.top, self.access.scope, self.asked.depth, around=around, withheld=withheld)

    def _fits(self, node: Node, glob: str | None) -> bool:
        if glob is None or glob == "*":
            return True
        glob = glob.removeprefix("./").replace("**/", "*" if "/" in glob.removeprefix("**/") else "")
        name = shown(node.path, self.top) if "/" in glob else node.name
        composed = (unicodedata.normalize("NFC", text) for text in (name, glob))
        return fnmatchcase(*(text.casefold() if self.asked.ignore_case else text for text in composed))

    def _measured(self, node: Node) -> Iterator[Found]:
        status, asked = os.lstat(node.path), self.asked
        is_of_age = _between(asked.older_than_s, time.time() - status.st_mtime, asked.newer_than_s)
        if is_of_age and _between(asked.min_bytes, status.st_size, asked.max_bytes):
            yield Found(node, status.st_size, status.st_mtime)

    def _describe(self, hit: Found) -> str:
        name = shown(hit.node.path, self.access.cwd) + "/" * hit.node.is_folder
        modified = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(hit.modified))
        return f"{name}  {hit.size} bytes  {modified}" if self.measures else name


def _between(low: float | None, value: float, high: float | None) -> bool:
    return (low is None or low <= value) and (high is None or value <= high)


def _ignore_rules(situation: "Situation", seconds_left: float, arguments: Arguments) -> Supplies:
    root = situation.scope.root_of(situation.request.cwd) or situation.request.cwd
    return Supplies({root: gitignore.around(root)})


def _tool_result(arguments: Arguments, finding: Finding) -> object:
    if not finding.quotes:
        return {"total_count": len(finding.passages), "files": finding.paths}
    hits = ((path, _HIT.search(text)) for text, path in finding.passages)
    matches = [{"path": path, "line": int(hit[1]), "content": hit[2]} for path, hit in hits if hit]
    return {"total_count": len(matches), "matches": matches}


def _covers(planned: Arguments, actual: Arguments, locate: Locate) -> bool:
    # Hermes's tool searches contents unless told otherwise.
    if planned.get("target", "files") != actual.get("target", "content"):
        return False
    top, wanted = locate(str(planned.get("path", "."))), locate(str(actual.get("path", ".")))
    if not (wanted == top or (is_within(wanted, top) and planned.get("depth") is None)):
        return False
    pattern, asked = _essence(planned.get("pattern", "*")), _essence(actual.get("pattern", "*"))
    return pattern == asked or not pattern or (bool(asked) and (pattern in asked or asked in pattern))


def _essence(pattern: object) -> str:
    return str(pattern).replace("\\b", "").replace("\\", "").replace("**/", "").strip("*").casefold()


READERS = [
    Reader(
        name="search_files",
        arguments=SearchFiles,
        function=search_files,
        starting_rung="brief",
        tool="search_files",
        tool_result=_tool_result,
        searches=True,
        supply=_ignore_rules,
        matches=_covers,
        recorded=("pattern", "target", "path", "file_glob"),
    )
]
