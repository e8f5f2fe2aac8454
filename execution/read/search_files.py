"""The `search_files` capability: by name, content, age and size."""

import os
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ...planner.capabilities.record import Arguments, Locate
from ...policy.authority.scope import is_within
from ..files import gitignore
from ..files.search import Search
from ..sandbox.protocol import Access, Finding, Skip, Supplies
from .reader import Reader

if TYPE_CHECKING:
    from ..evidence.situation import Situation

_HIT = re.compile(r":(-?\d+): (.*)", re.DOTALL)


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


def search_files(arguments: dict[str, Any], access: Access) -> Finding:
    top = os.path.realpath(os.path.join(access.cwd, arguments["path"]))
    if refusal := access.scope.search_refusal(top):
        raise Skip(refusal)
    if not os.path.exists(top):
        raise Skip("no such file or directory")
    search = Search(top, arguments, access)
    by_content = arguments["target"] == "content"
    passages = search.lines() if by_content else search.names()
    if not passages and (search.unfinished or not search.is_listing):
        # The agent's own search may well do better, and "nothing found" would put it off trying.
        raise Skip("nothing found in the time allowed" if search.unfinished else "nothing found")
    return Finding(tuple(passages), "; ".join(search.notes(len(passages))), quotes=by_content)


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
