"""Turns a clause's words into the arguments of a search: places, names, ages, sizes and counts."""

import re

from ..graph import Argument
from ..intent import roles
from ..prefetch.workspace import Workspace
from .clause import Clause, Name, Word
from .file_format import Tag
from .lexicon import Cue

MAX_GLOBS = 4
MAX_PLACES = 3
_ORDERS: tuple[Tag, ...] = ("newest", "oldest", "largest", "smallest")
_NAME_SHAPES: dict[Tag, str] = {"starting": "{}*", "ending": "*{}", "named": "*{}*"}
_NO_OPERAND = {"it", "them", "file", "files", "folder", "workspace"}
_NUMBER_BEFORE = re.compile(r"(?<![\d.])(\d{1,7}(?:\.\d{1,3})?)(?:\*(\d{1,3}))?[ -]?$")
_COUNT = re.compile(r"(?<![\w.*-])\d{1,3}(?![\d.*A-Za-z])")
_NEARBY_CHARS = 32


def places(clause: Clause, workspace: Workspace) -> list[str]:
    """The folders to search."""
    found = [
        name.entries[0].path if name.entries else workspace.locate(name.text)
        for name in roles.folders(clause)
        if clause.role(name) != "into"
    ]
    if found:
        return found[:MAX_PLACES]
    if clause.has("home"):
        return [workspace.locate("~")]
    return ["/" if clause.has("system") else "."]


def globs(clause: Clause) -> list[str]:
    """The patterns of the names to search for."""
    found = [name.text for name in clause.named("glob") if clause.role(name) != "except"]
    found += [_glob_of(name) for name in roles.files(clause) if clause.role(name) in (None, "object")]
    for tag, shape in _NAME_SHAPES.items():
        if not found and (word := _operand(clause, tag)):
            found.append(shape.format(word))
    if not found:
        kinds = (cue for cue in clause.having("kind") if not clause.is_in_a_name(cue.start))
        found = [f"*.{extension}" for cue in kinds for extension in cue.extensions]
    return list(dict.fromkeys(filter(None, found)))[:MAX_GLOBS] or ["*"]


def _glob_of(name: Name) -> str:
    called = {entry.path.rpartition("/")[2] for entry in name.entries} or {name.text.rpartition("/")[2]}
    return called.pop() if len(called) == 1 else f"*{name.text}*"


def properties(clause: Clause) -> dict[str, Argument]:
    """The search's arguments for age, size, order and number."""
    found = _limits(clause)
    if clause.has("empty") and not _wants_folders(clause):
        found["max_bytes"] = 0
    implied = "newest" if "newer_than_s" in found else "largest" if "min_bytes" in found else None
    if order := next((order for order in _ORDERS if clause.has(order)), implied):
        found |= {"sort": order, "limit": _how_many(clause) or (20 if found else 10)}
    if found or _wants_folders(clause):
        found["kind"] = "folder" if _wants_folders(clause) else "file"
    return found


def _wants_folders(clause: Clause) -> bool:
    """Whether folders are sought, as in "find empty folders", and not searched, as in "search the folder src"."""
    if clause.has("file", "files", "kind") or any(clause.beside(name.span, "folder") for name in roles.folders(clause)):
        return False
    markers = (clause.marker(cue.span) for cue in clause.having("folder"))
    return any(not marker or not marker.means("inside", "source", "into") for marker in markers)


def sought_text(clause: Clause) -> str | None:
    """What the files must contain."""
    if clause.has("named", "starting", "ending") and not clause.has("containing"):
        return None
    spelled = [name.text for name in clause.named("identifier", "quotation") if clause.role(name) != "into"]
    is_meant = clause.has("containing", "defined", "used", "about") or clause.orders("find")
    if spelled and is_meant:
        return spelled[0]
    return _operand(clause, "containing", "about") or _operand(clause, "defined", "used", anywhere=True)


def _operand(clause: Clause, *tags: Tag, anywhere: bool = False) -> str | None:
    """The word that a term such as "named" or "containing" applies to."""
    cues = clause.having(*tags)
    if not cues:
        return None
    cue = cues[-1]
    words = _operands(clause, cue)
    before = [word.text for word in words if 0 <= cue.start - word.end < 8][-1:]
    after = [word.text for word in words if 0 <= word.start - cue.end < 14][:1]
    nearest = before if cue.trails else after
    return next(iter(nearest or (before + after if anywhere else [])), None)


def _operands(clause: Clause, cue: Cue) -> list[Word]:
    """All the words that the term could apply to, in order."""
    nouns = [term for term in clause.cues if term.tags <= {"alias", "live", "kind"}]
    # "Which files mention backup?" ends with its operand, although that is a term too.
    last = clause.after(cue.end)
    if last and not clause.request[last.end : clause.span[1]].strip(" ?.!\n") and not last.tags & _NO_OPERAND:
        nouns.append(last)
    names = [Word(*name.span, name.text) for name in clause.named("identifier", "quotation")]
    return sorted([*names, *clause.other_words, *(Word(*noun.span, clause.spelled(noun.span)) for noun in nouns)])


def literal(text: str) -> str:
    """A pattern that matches just this text, and stays readable."""
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text)


def _limits(clause: Clause) -> dict[str, Argument]:
    """The arguments of `search_files` for each age and size in the clause."""
    found: dict[str, Argument] = {}
    for cue in clause.having("period"):
        found["older_than_s" if _wants_more(clause, cue) else "newer_than_s"] = cue.amount
    for cue in clause.having("seconds", "bytes"):
        number = _number(clause, cue)
        is_open = _comparison(clause, cue) is None
        if cue.means("bytes") and number is not None:
            found["min_bytes" if is_open or _wants_more(clause, cue) else "max_bytes"] = int(number * cue.amount)
        elif cue.means("seconds") and (number is not None or not is_open):
            # Three days ago lasts until four days have passed.
            units = (number or 1) + (is_open and clause.has("ago"))
            found["older_than_s" if _wants_more(clause, cue) else "newer_than_s"] = int(units * cue.amount)
    return found


def _number(clause: Clause, unit: Cue) -> float | None:
    if digits := _NUMBER_BEFORE.search(clause.request, max(unit.start - 18, 0), unit.start):
        return float(digits[1]) * int(digits[2] or 1)
    word = clause.before(unit.start)
    if word and word.means("the") and unit.means("seconds") and clause.has("not"):
        return 1  # "Not touched in a year"
    return word.amount if word and word.means("number") else None


def _comparison(clause: Clause, unit: Cue) -> Cue | None:
    following = clause.after(unit.end)
    if following and following.means("more", "less") and following.verb_position != "first":
        return following
    earlier = [cue for cue in clause.having("more", "less") if 0 <= unit.start - cue.end < _NEARBY_CHARS]
    return earlier[-1] if earlier else None


def _wants_more(clause: Clause, unit: Cue) -> bool:
    comparison = _comparison(clause, unit)
    if comparison and comparison.means("more"):
        return True
    # "Not changed in the last week" is older than a week.
    return not unit.means("bytes") and any(
        abs(unit.start - cue.end) < _NEARBY_CHARS * 1.5 for cue in clause.having("not")
    )


def _how_many(clause: Clause) -> int | None:
    """The number of files wanted, as in "the five largest files"."""
    counts = [(match.end(), int(match[0])) for match in _COUNT.finditer(clause.request, *clause.span)]
    counts += [(cue.end, cue.amount) for cue in clause.having("number")]
    for end, count in counts:
        unit = clause.after(end)
        if 0 < count <= 500 and not (unit and unit.means("seconds", "bytes")):
            return count
    return None
