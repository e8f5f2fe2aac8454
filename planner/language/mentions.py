"""Spellings in a request that might name a file or a folder. It knows scripts, but no language."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from .quoting import BLANK, FILE_ADDRESS, Frame, Span, blank, frames, local_path, quotations, without_pasted

MAX_CANDIDATES = 200
MAX_FRAMES = 20
MAX_PATH_CHARS = 400
MAX_NAME_WORDS = 6
# After so many names, the words before each are no longer tried as a part of it.
MAX_INTRICATE = 150

_ADDRESS = re.compile(
    r"(?:https?://|file://(?!/|localhost/)|www\.)[!#-&*-;=?-_a-z~]{1,2000}|(?<![\w.+-])[\w.+-]{1,64}@[a-z0-9-]{1,63}\.[a-z.]{2,40}"
)
# Web frameworks name folders and files `[id]`, `[[...slug]]` and `(group)`.
_BRACKETED = r"(?:\[\[?[\w.=-]{1,60}+\]\]?|\([\w.-]{1,60}+\))"
_RUN = re.compile(rf"(?:[\w~./*+$%-]|\\ |\\(?=\w)|(?<=/){_BRACKETED}|{_BRACKETED}(?=/\w|\.[jt]sx?\b))+")
_EXTENSION = re.compile(r"\.(?:[A-Za-z][A-Za-z0-9]{0,11}|7z)$")
_BLOCK = re.compile(r"[^\x00-\x7f]+")
_HANGUL = re.compile("[\uac00-\ud7a3]+")
_SYLLABLE = re.compile("[\uac00-\ud7a3\u3040-\u9fff]")
_LINE_NUMBERS = re.compile(r"(?::\d{1,7}){1,2}$")
_LINES = re.compile(
    r"(?::L?|#L|\(|,? \(?L(?=\d\d|\d[-–]))(\d{1,7})"
    r"(?:(?:C\d+)?(?:[-–—~]|\.\.|:(?=L)| ?(?:[-–—]|[a-z]{2,7}) ?(?=L))L?(\d{1,7})|[:,]\d{1,4})?"
)


class Spelling(NamedTuple):
    """One place in the text, and the ways to cut a name out of it."""

    span: Span
    """The plainest cut."""
    others: tuple[Span, ...] = ()
    """Cuts with more words before it, or with fewer syllables."""
    quoted: bool = False

    @property
    def cuts(self) -> tuple[Span, ...]:
        return self.span, *self.others


def path_candidates(text: str) -> list[str]:
    """Every spelling that might be a path or a bare name, most likely first."""
    words = without_pasted(text)
    found = spellings(words)
    candidates: dict[str, None] = {}
    for name in _most_likely_first(words, found, frames(text)[:MAX_FRAMES]):
        if 0 < len(name) <= MAX_PATH_CHARS and name.isprintable() and "*" not in name:
            candidates[name] = None
            if len(candidates) == MAX_CANDIDATES:
                break
    return list(candidates)


def _most_likely_first(words: str, found: Sequence[Spelling], places: list[Frame]) -> Iterator[str]:
    paths = [spelling for spelling in found if spelling.quoted or is_path_shaped(cut(words, spelling.span))]
    yield from (cut(words, spelling.span) for spelling in paths)
    yield from (place.path for place in places)
    yield from (place.path.replace("\\", "/").rpartition("/")[2] for place in places)
    yield from (cut(words, span) for spelling in paths for span in spelling.others)
    yield from (cut(words, span) for spelling in found for span in spelling.cuts if span[1] - span[0] > 1)
    yield from (words[left.span[0] : right.span[1]] for left, right in pairwise(found))


@lru_cache(maxsize=4)  # The evidence and the planner ask about the same text.
def spellings(words: str) -> Sequence[Spelling]:
    """Each quotation and each word outside one, in order. Web and mail addresses are left out."""
    plain = blank(words, addresses(words))
    quotes = quotations(plain)
    found = [Spelling(span, _without_lines(plain, span), quoted=True) for span in quotes]
    plain = blank(plain, quotes)
    files = list(_file_addresses(plain))
    found += map(Spelling, files)
    plain = blank(plain, files)
    intricate = 0
    for run in _RUN.finditer(plain):
        # Most words are plain letters, and these two ways are much quicker than the general one.
        if _HANGUL.fullmatch(run[0]):
            found.append(Spelling(run.span(), tuple(_without_a_particle(plain, *run.span()))))
        elif run[0].isalnum() and not _SYLLABLE.search(run[0]):
            found.append(Spelling(run.span()))
        else:
            for start, end in _pieces(plain, *run.span()):
                intricate += 1
                found.append(_spell(plain, start, end, with_longer=intricate <= MAX_INTRICATE))
    return sorted(spelling for spelling in found if 0 < spelling.span[1] - spelling.span[0] <= MAX_PATH_CHARS)


def addresses(words: str) -> list[Span]:
    if "@" not in words and "://" not in words and "www." not in words:
        return []
    return [(match.start(), match.start() + len(match[0].rstrip(".,;:!?]"))) for match in _ADDRESS.finditer(words)]


def _file_addresses(words: str) -> Iterator[Span]:
    """Where `file:` addresses stand, without the punctuation or line number after them."""
    for match in FILE_ADDRESS.finditer(words) if ":/" in words else ():
        address = match[0][: MAX_PATH_CHARS + 1].rstrip(".,;:!'")
        address = address.removesuffix(")") if "(" not in address else address
        yield match.start(), match.start() + len(_LINE_NUMBERS.sub("", address))


def cut(words: str, span: Span) -> str:
    return local_path(words[span[0] : span[1]].replace("\\ ", " ").replace("\\", "/").strip())


def is_path_shaped(name: str) -> bool:
    return "/" in name or "*" in name or name == "~" or bool(_EXTENSION.search(name))


def line_suffix(words: str, position: int) -> tuple[int, int | None, int] | None:
    """The first line, last line and end of a suffix such as `:12`, `:12-30` or `#L12`."""
    match = _LINES.match(words, position)
    return (int(match[1]), int(match[2]) if match[2] else None, match.end()) if match else None


def is_syllable(character: str) -> bool:
    """Whether a character is Korean or Chinese, whose words run on into a name."""
    return "\uac00" <= character <= "\ud7a3" or is_unspaced(character)


def is_unspaced(character: str) -> bool:
    return "\u3040" <= character <= "\u9fff"


def _without_lines(words: str, span: Span) -> tuple[Span, ...]:
    match = _LINES.search(words, *span)
    return ((span[0], match.start()),) if match and match.end() == span[1] else ()


def _pieces(words: str, start: int, end: int) -> Iterator[Span]:
    """Cuts a run where syllables follow an extension, as in `a.md와b.md`."""
    for block in _BLOCK.finditer(words, start, end):
        if is_syllable(block[0][0]) and _EXTENSION.search(words, max(start, block.start() - 13), block.start()):
            yield start, block.start()
            start = block.start()
    yield start, end


def _spell(words: str, start: int, end: int, with_longer: bool) -> Spelling:
    run = words[start:end]
    if run.startswith("**") and run.rstrip(".").endswith("**"):
        start, run = start + 2, run.rstrip(".")[2:-2]
    end = start + len(run if run in ("..", "./", "../") else run.rstrip(".-"))
    whole = start, end
    others = []
    if not run.isascii():
        others = [whole, *_without_a_particle(words, start, end)]
        others += _without_leading_words(words, start, end) if with_longer else ()
        start, end = _without_attached_words(words, start, end)
    if with_longer and ("/" in run or _EXTENSION.search(words, start, end)):
        others += _longer(words, start, end)
    return Spelling((start, end), tuple(span for span in others if span != (start, end)))


def _without_attached_words(words: str, start: int, end: int) -> Span:
    """The name inside a run of syllables: `src` in `src폴더에`, and `a.md` in `把a.md`."""
    left, right = start, end
    while left < right and is_unspaced(words[left]):
        left += 1
    while left < right and is_syllable(words[right - 1]):
        right -= 1
    is_whole_name = left == right or (left > start and words[left] == ".")
    return (start, end) if is_whole_name else (left, right)


def _without_a_particle(words: str, start: int, end: int) -> Iterator[Span]:
    """The word without each possible particle, which has up to three syllables."""
    for stop in range(end - 1, max(start, end - 4), -1):
        if not is_syllable(words[stop]):
            break
        yield start, stop


def _without_leading_words(words: str, start: int, end: int) -> Iterator[Span]:
    """Each place where a file's name may begin, which in unspaced text is any character."""
    if extension := _EXTENSION.search(words, start, end):
        nearby = range(max(start + 1, extension.start() - 24), extension.start())
        yield from ((left, end) for left in nearby if _may_start_a_name(words[left - 1], words[left]))


def _may_start_a_name(previous: str, character: str) -> bool:
    return is_unspaced(previous) or (is_syllable(previous) and character.isascii())


def _longer(words: str, start: int, end: int) -> Iterator[Span]:
    """The name with the words and punctuation before it, since a name may hold both."""
    floor = max(0, start - 120)
    floor = max(floor, words.rfind("\n", floor, start) + 1)
    left = start + 1
    for _ in range(MAX_NAME_WORDS):
        left = max(floor, words.rfind(" ", floor, max(floor, left - 1)) + 1)
        if BLANK in words[left:end]:
            return
        yield left, end
        if words[left] in "([<@":
            yield left + 1, end
        if left == floor:
            return
