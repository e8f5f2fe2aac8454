"""Which blocks of a note may hold a secret. They are left out whole: nothing is masked, indexed or quoted of them.

A value often stands apart from its name: under a heading, on the next line, or further down a column.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby

from ....policy.secrets.redaction import may_be_a_secrets_value, may_hold_secret
from .blocks import Block

_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY")
_BEFORE_A_SETTING = re.compile(r"((?:[^\n]*+(?<=[.!?。])\n)+)([^\n:=]{1,40}+[:=][ \t]*+\S[^\n]*+)")
_SENTENCE_GAP = re.compile(
    r"(?<=[^\W\d][.!?]\s)(?=\S)|(?<=\s\d\d[.!?]\s)(?=\S)|(?<=\d{4}[.!?]\s)(?=\S)|(?<=[。！？])(?=\S)"
)
_POINTS_ELSEWHERE = re.compile(r"\b(?:it|its|that|this|these|those|one|above|below|next|follow\w*)\b", re.IGNORECASE)
# A sentence with no subject, such as "Works as the password.", speaks of what stands before it.
_HAS_A_SUBJECT = re.compile(r"\w (?:is|are|was|were)\b|[:=]|\b(?:I|[Ww]e)\b")
_MAX_SPLIT_CHARS = 4_000
_SEPARATORS = ",;\t|"
_MAX_LABEL_WORDS = 6


def is_sensitive(text: str) -> bool:
    # Text from a Mac may hold 비밀번호 as single letters, and text from a web page no-break spaces.
    return may_hold_secret(unicodedata.normalize("NFKC", text))


def leaves_a_key_open(text: str) -> bool:
    return "PRIVATE KEY" in text and _KEY_EDGE.findall(text)[-1:] == ["BEGIN"]


def judged(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool]]:
    """Each block, and whether it is left out."""
    below_level, in_key, after_label, in_list = 0, False, False, False
    columns: set[tuple[str, int]] = set()
    for block in blocks:
        text = block.text.strip()
        if block.level and block.level <= below_level:
            below_level = 0
        is_own = is_sensitive(text)
        if is_own and block.level and not below_level:
            below_level = block.level
        # A label stands for the whole list after it, and a header for each row with as many cells.
        in_list = (after_label and not block.level) or (in_list and block.continues_a_list)
        columns &= _cells(text)
        is_key = in_key or leaves_a_key_open(text)
        is_implied = bool(below_level or in_key or in_list or columns)
        if is_own and not (is_key or is_implied):
            yield from _in_parts(block)
        else:
            yield block, is_own or is_key or is_implied
        in_key = leaves_a_key_open(text) or (in_key and "-----END" not in text)
        last_line = text.rpartition("\n")[2]
        after_label = (is_own and _is_a_label(last_line)) or (after_label and last_line.endswith(":"))
        if is_own and not columns:
            columns = _cells(text)


def _in_parts(block: Block) -> Iterator[tuple[Block, bool]]:
    """A block that may hold a secret, with the sentences that have nothing to do with it set apart."""
    is_prose = len(block.inlines) == 1 and not block.level and len(block.text) <= _MAX_SPLIT_CHARS
    sentences = _SENTENCE_GAP.split(block.text) if is_prose else []
    telling = [place for place, sentence in enumerate(sentences) if is_sensitive(sentence)]

    def is_out(place: int) -> bool:
        return place in telling or any(_may_go_with(sentences[place], sentences[at], place > at) for at in telling)

    runs = [("".join(sentences[at] for at in run), out) for out, run in groupby(range(len(sentences)), is_out)]
    # A name and its value may each look harmless alone.
    if telling and len(runs) > 1 and not is_sensitive(" ".join(text for text, out in runs if not out)):
        yield from ((Block(text, 0, [text]), out) for text, out in runs)
        return
    if start := _plain_start(block):
        yield Block(start, 0, [start]), False
    yield block, True


def _may_go_with(sentence: str, telling: str, comes_later: bool) -> bool:
    """Whether a sentence may hold the secret that another speaks of. After "I changed the password.", any may."""
    sentence, telling = (unicodedata.normalize("NFKC", text) for text in (sentence, telling))
    is_linked = _POINTS_ELSEWHERE.search(telling) or (comes_later and _POINTS_ELSEWHERE.search(sentence))
    is_bare = len(sentence.split()) < 2 and sentence.isascii()
    may_be_meant = comes_later or not _HAS_A_SUBJECT.search(telling)
    return bool(is_linked) or is_bare or may_be_a_secrets_value(sentence, telling if may_be_meant else "")


def _plain_start(block: Block) -> str:
    """Whole sentences above a line such as "password: x", which holds its own value."""
    found = _BEFORE_A_SETTING.match(block.text) if len(block.inlines) == 1 else None
    return found[1] if found and is_sensitive(found[2]) and not is_sensitive(found[1]) else ""


def _is_a_label(line: str) -> bool:
    """Whether a line leaves a secret's value to what follows, as "the password is:" does."""
    bare = unicodedata.normalize("NFKC", line).rstrip(" *_`")
    if bare.endswith((":", "=", "-", "—", " is")):
        return True
    has_value = re.search(r"[:=]\W*\w", bare) is not None
    return not has_value and (len(bare.split()) <= _MAX_LABEL_WORDS or bool(re.search("below|follow|next", bare)))


def _cells(text: str) -> set[tuple[str, int]]:
    """How its first line falls into cells, if it is a row of a table."""
    row = re.sub(r'"[^"]*"', "", text.partition("\n")[0])
    return set() if row.endswith(".") else {(mark, row.count(mark)) for mark in _SEPARATORS if mark in row}
