"""Turns a step's words into the arguments of a search."""

import re

from ..graph import Argument
from ..intent import roles
from ..prefetch.workspace import Workspace
from . import measures
from .file_format import Tag
from .step import Name, Step, Word
from .vocabulary import Cue

MAX_GLOBS = 4
MAX_PLACES = 3
_ORDERS: tuple[Tag, ...] = ("newest", "oldest", "largest", "smallest")
_NAME_SHAPES: dict[Tag, str] = {"starting": "{}*", "ending": "*{}", "named": "*{}*"}
_NO_OPERAND = {"it", "them", "file", "files", "folder", "workspace"}


def places(step: Step, workspace: Workspace) -> list[str]:
    """Where to look."""
    found = [
        name.entries[0].path if name.entries else workspace.locate(name.text)
        for name in roles.folders(step)
        if step.role(name) != "into"
    ]
    if found:
        return found[:MAX_PLACES]
    if step.has("home"):
        return [workspace.locate("~")]
    return ["/" if step.has("system") else "."]


def globs(step: Step) -> list[str]:
    """What the files are called."""
    found = [name.text for name in step.named("glob") if step.role(name) != "except"]
    found += [_glob_of(name) for name in roles.files(step) if step.role(name) in (None, "object")]
    for tag, shape in _NAME_SHAPES.items():
        if not found and (word := _operand(step, tag)):
            found.append(shape.format(word))
    if not found:
        kinds = (cue for cue in step.having("kind") if not _is_in_a_name(cue, step))
        found = [f"*.{extension}" for cue in kinds for extension in cue.extensions]
    return list(dict.fromkeys(filter(None, found)))[:MAX_GLOBS] or ["*"]


def _is_in_a_name(cue: Cue, step: Step) -> bool:
    return any(name.span[0] <= cue.start < name.span[1] for name in step.names)


def _glob_of(name: Name) -> str:
    called = {entry.path.rpartition("/")[2] for entry in name.entries} or {name.text.rpartition("/")[2]}
    return called.pop() if len(called) == 1 else f"*{name.text}*"


def properties(step: Step) -> dict[str, Argument]:
    """Age, size, order and number."""
    found = measures.limits(step)
    if step.has("empty") and not _wants_folders(step):
        found["max_bytes"] = 0
    implied = "newest" if "newer_than_s" in found else "largest" if "min_bytes" in found else None
    if order := next((order for order in _ORDERS if step.has(order)), implied):
        found |= {"sort": order, "limit": measures.how_many(step) or (20 if found else 10)}
    if found or _wants_folders(step):
        found["kind"] = "folder" if _wants_folders(step) else "file"
    return found


def _wants_folders(step: Step) -> bool:
    """ "Find empty folders" does; "search the folder src" does not."""
    if step.has("file", "files", "kind") or any(step.beside(name.span, "folder") for name in roles.folders(step)):
        return False
    markers = (step.marker(cue.span) for cue in step.having("folder"))
    return any(not marker or not marker.means("inside", "source", "into") for marker in markers)


def sought_text(step: Step) -> str | None:
    """What the files must contain."""
    if step.has("named", "starting", "ending") and not step.has("containing"):
        return None
    spelled = [name.text for name in step.named("identifier", "quotation") if step.role(name) != "into"]
    is_meant = step.has("containing", "defined", "used", "about") or step.orders("find")
    if spelled and is_meant:
        return spelled[0]
    return _operand(step, "containing", "about") or _operand(step, "defined", "used", anywhere=True)


def _operand(step: Step, *tags: Tag, anywhere: bool = False) -> str | None:
    """The word that a term such as "named" or "containing" applies to."""
    cues = step.having(*tags)
    if not cues:
        return None
    cue = cues[-1]
    words = _operands(step, cue)
    before = [word.text for word in words if 0 <= cue.start - word.end < 8][-1:]
    after = [word.text for word in words if 0 <= word.start - cue.end < 14][:1]
    nearest = before if cue.trails else after
    return next(iter(nearest or (before + after if anywhere else [])), None)


def _operands(step: Step, cue: Cue) -> list[Word]:
    """In order, all that the term could apply to."""
    nouns = [term for term in step.cues if term.tags <= {"alias", "live", "kind"}]
    # "Which files mention backup?" ends with its operand, although that is a term too.
    last = step.after(cue.end)
    if last and not step.request[last.end : step.span[1]].strip(" ?.!\n") and not last.tags & _NO_OPERAND:
        nouns.append(last)
    names = [Word(*name.span, name.text) for name in step.named("identifier", "quotation")]
    return sorted([*names, *step.other_words, *(Word(*noun.span, step.spelled(noun.span)) for noun in nouns)])


def literal(text: str) -> str:
    """A pattern that matches just this text, and stays readable."""
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text)
