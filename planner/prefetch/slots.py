"""Arguments that vary with the request or the date: `clients/{word}.md` and `journal/{today:%Y-%m-%d}.md`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date

from ..calls import Call
from ..date_slots import DATE_SLOT, with_dates
from .wording import SLOT, Wording

MAX_SLOT_WORDS = 3
_PART = re.compile(r"(?<![^\W_])(?<!\.)[^\W_]+")
_JOINERS = re.compile(r"[-_ ]")

Listing = Callable[[str], Iterable[str]]
"""The names in a folder."""


def with_word_slots(value: str, wording: Wording) -> Iterator[tuple[str, int, int]]:
    """Each way to see words of the request in the value: the value with `SLOT`, and where those words are."""
    # A date's slot and an extension are no words of a name.
    parts = list(_PART.finditer(DATE_SLOT.sub(lambda slot: "/" * len(slot[0]), value)))
    places: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for first, part in enumerate(parts):
        for last in parts[first : first + MAX_SLOT_WORDS]:
            places[key_of(value[part.start() : last.end()])].append((part.start(), last.end()))
    keys = " ".join(places)
    said = [place for place, word in enumerate(wording.spellings) if word.replace("-", "") in keys]
    for start, end in ((start, start + length) for start in said for length in range(1, MAX_SLOT_WORDS + 1)):
        if end <= len(wording.words) and (spans := places.get(key_of(wording.spellings[start:end]))):
            slotted = value
            for first, last_end in reversed(spans):
                slotted = slotted[:first] + SLOT + slotted[last_end:]
            yield slotted, start, end


def runs(wording: Wording) -> Iterator[tuple[int, int]]:
    """The spans of words that could fill a slot, longest first."""
    count = len(wording.words)
    return ((start, start + length) for length in range(MAX_SLOT_WORDS, 0, -1) for start in range(count - length + 1))


def key_of(words: Iterable[str]) -> str:
    """A key that is the same for "acme corp" and `Acme_Corp`."""
    return _JOINERS.sub("", "".join(words).lower())


def names_for(path: str, listing: Listing) -> Mapping[str, str]:
    """All that could stand in a path's slot, by `key_of`."""
    before, _, after = path.partition(SLOT)
    folder, slash, prefix = before.rpartition("/")
    suffix = after.partition("/")[0]
    fitting = (name for name in listing(folder or slash or ".") if name.startswith(prefix) and name.endswith(suffix))
    return {key_of(word): word for name in fitting if (word := name[len(prefix) : len(name) - len(suffix)])}


def filled(read: Call, word: str, today: date) -> Call:
    """Fills a read's slots. The word stays text in a pattern: it has letters, digits and a number's punctuation."""
    texts = ((name, value) for name, value in read.arguments.items() if isinstance(value, str))
    return Call(read.tool, {**read.arguments, **{n: with_dates(v, today).replace(SLOT, word) for n, v in texts}})


def slots_in(read: Call) -> int:
    return sum((SLOT in value) + len(DATE_SLOT.findall(value)) for value in map(str, read.arguments.values()))
