"""Turns notes and queries into the words that FTS5 matches.

Korean, Chinese and Japanese are indexed as overlapping pairs of characters, so a word is found inside a longer run:
before a particle, in a compound, or in a sentence without spaces. FTS5's own trigrams miss two-character words.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from operator import add
from typing import NamedTuple

from ....planner.language.name_forms import LINK, MARKS, TAG, WORD, name_key, tag_key
from .paths import link_key

TOKENIZER = "porter unicode61 remove_diacritics 2"
MAX_QUERY_CHARS = 1_000
MAX_TERMS = 24
MAX_NAME_WORDS = 10
_MAX_WORD_CHARS = 40
_MAX_ENDING = 3
"""Syllables of particle or verb ending that a Korean word may shed."""

_HANGUL, _HIRAGANA = "\uac00-\ud7a3", "\u3041-\u3096"
_KATAKANA, _HAN = "\u30a1-\u30fa\u30fc", "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0002fa1d"
_CJK = _HANGUL + _HIRAGANA + _KATAKANA + _HAN
_RUN = re.compile(f"[{_CJK}]+")
_ENDING = re.compile(f"[{_HANGUL}]{{1,{_MAX_ENDING}}}$")
# Wi-Fi and e-mail are as often written without the hyphen.
_HYPHENATED = re.compile(r"(?<![A-Za-z0-9-])[A-Za-z]{1,2}-[A-Za-z]{2,}+")
_QUERY_PART = re.compile(
    rf"(?P<hangul>[{_HANGUL}]+)|(?P<han>[{_HAN}]+)|(?P<katakana>[{_KATAKANA}]+)|(?P<hiragana>[{_HIRAGANA}]+)"
    rf"|(?P<hyphenated>{_HYPHENATED.pattern})|\d+(?:[-./:,]\d+)+|[^\W_{_CJK}](?:[^\W_{_CJK}]|[{MARKS}])*+"
)
_SYLLABLE_AND_PARTICLE = re.compile("(.)(에서|으로|[에은을이는를])")
# Left in a Chinese question, these would pair up with a word of one character and hide it.
_CHINESE_ASKING = re.compile("我[们們]?的|[是叫为為]?什[么麼](?:[时時]候)?|在?哪[里裡儿兒]|怎[么麼][样樣]?|[吗嗎呢]")


class Term(NamedTuple):
    """One word of a query."""

    spellings: tuple[str, ...]
    """FTS5 phrases, closest first. Between its quotes each holds only letters, digits and spaces, never syntax."""

    @property
    def match(self) -> str:
        return " OR ".join(self.spellings)

    @property
    def shortest(self) -> str:
        """One phrase, for where FTS5 takes no alternatives. A Korean word's is its stem."""
        return min(self.spellings, key=len)

    @property
    def needle(self) -> str:
        """What most text that matches it contains."""
        return self.spellings[-1].split()[0].strip('"*')[:5]


class SearchQuery(NamedTuple):
    terms: tuple[Term, ...]
    tags: tuple[str, ...]
    links: tuple[str, ...]
    """A note must have every tag and every link."""


def indexable(text: str) -> str:
    if "-" in text:
        text = " ".join([text, *(word.replace("-", "") for word in _HYPHENATED.findall(text))])
    return text if text.isascii() else _RUN.sub(_as_pairs, unicodedata.normalize("NFKC", text))


def _as_pairs(run: re.Match[str]) -> str:
    # The last character stands alone, so that each starts a token and no phrase spans two runs.
    return f" {' '.join(_pairs(run[0]))} {run[0][-1]} "


def _pairs(run: str) -> Iterator[str]:
    return map(add, run, run[1:])


def parse_query(text: str) -> SearchQuery:
    text = unicodedata.normalize("NFKC", text[:MAX_QUERY_CHARS].encode(errors="replace").decode())
    links = [link_key(target) for target, _ in LINK.findall(text)]
    text = LINK.sub(" ", text)
    tags = [tag_key(tag) for tag in TAG.findall(text)]
    # Python would lower the dotted capital to two characters, which splits its word.
    text = TAG.sub(" ", text).replace("İ", "I").lower()
    weighed = list(_terms(_CHINESE_ASKING.sub(" ", text))) or list(_terms(text))
    terms = [term for term, is_slight in weighed if not is_slight] or [term for term, _ in weighed]
    return SearchQuery(tuple(dict.fromkeys(terms))[:MAX_TERMS], tuple(tags[:MAX_TERMS]), tuple(links[:MAX_TERMS]))


def _terms(text: str) -> Iterator[tuple[Term, bool]]:
    """Each term, and whether it is so slight that it counts only where there is nothing else."""
    for part in _QUERY_PART.finditer(text):
        word, script = part[0], part.lastgroup
        if script is None:
            yield Term((f'"{" ".join(WORD.findall(word))}"',)), len(word) == 1 and word.isalpha()
        elif script == "hyphenated":
            yield Term((f'"{word.replace("-", " ")}"', f'"{word.replace("-", "")}"')), False
        elif script == "hangul":
            word = word[:_MAX_WORD_CHARS]
            # What hangs on a Latin word or a number is a particle or a counter.
            is_attached = text[max(part.start() - 1, 0) : part.start()].isalnum() and len(word) <= 2
            yield Term((*map(_phrase, _stems(word)), *_with_other_particles(word))), is_attached
        elif script == "katakana" or len(word) <= 2:
            yield Term((_phrase(word[:_MAX_WORD_CHARS]),)), script == "hiragana"
        else:
            yield from ((Term((_phrase(pair),)), False) for pair in _pairs(word))


def _stems(word: str) -> list[str]:
    """A Korean word, and what is left as it sheds its last syllables, down to two."""
    return [word, *(word[:-shed] for shed in range(1, _MAX_ENDING + 1) if len(word) - shed >= 2)]


def _with_other_particles(word: str) -> Iterator[str]:
    """Other spellings of a Korean noun of one syllable, which is indexed with its particle: 약은 for 약을."""
    if found := _SYLLABLE_AND_PARTICLE.fullmatch(word):
        # A particle agrees with the sound before it, which shows that 마을 is one word.
        ends_in_consonant = (ord(found[1]) - 0xAC00) % 28
        particles = "에은을이으" if ends_in_consonant else "에는를가로"
        if found[2][0] in particles:
            yield " OR ".join(f'"{found[1]}{particle}"' for particle in ("", *particles, "도", "의"))


def _phrase(run: str) -> str:
    return f'"{run}"*' if len(run) == 1 else f'"{" ".join(_pairs(run))}"'


def possible_names(text: str) -> list[str]:
    """The key of every run of words in a request."""
    words = name_key(text[:MAX_QUERY_CHARS]).split()
    runs = (words[start:end] for start in range(len(words)) for end in range(start + 1, start + MAX_NAME_WORDS + 1))
    return _also_without_particles(map(" ".join, runs))


def possible_tags(text: str) -> list[str]:
    return _also_without_particles(map(tag_key, TAG.findall(text[:MAX_QUERY_CHARS])))


def _also_without_particles(keys: Iterable[str]) -> list[str]:
    found = []
    for key in dict.fromkeys(keys):
        ending = _ENDING.search(key)
        found += [key, *(key[:-cut] for cut in range(1, len(ending[0]) + 1 if ending else 0))]
    return [key for key in dict.fromkeys(found) if key and not key.endswith(" ")]
