"""Arguments that vary with the request or the date: `clients/{word}.md` and `journal/{today:%Y-%m-%d}.md`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, timedelta
from functools import lru_cache

from .wording import SLOT, Wording

MAX_SLOT_WORDS = 3
_DAYS = {"today": 0, "yesterday": 1, "tomorrow": -1}
# The longest first, so that a day is not taken for its month.
_DAY_FORMATS = ("%Y-%m/%Y-%m-%d", "%Y/%m/%Y-%m-%d", "%Y/%Y-%m-%d", "%Y-%m-%d", "%Y/%m/%d", "%Y_%m_%d", "%d-%m-%Y")
_FORMATS = (*_DAY_FORMATS, "%d.%m.%Y", "%Y.%m.%d", "%Y%m%d", "%G-W%V", "%Y-%m", "%Y/%m")
_DATE_SLOT = re.compile(r"\{(today|yesterday|tomorrow):((?:%[YmdGV]|[-_/.W])+)\}")
_PART = re.compile(r"(?<![^\W_])(?<!\.)[^\W_]+")
_JOINERS = re.compile(r"[-_ ]")

Listing = Callable[[str], Iterable[str]]
"""The names in a folder."""


def with_date_slot(value: str, today: date) -> str:
    for spelled, slot in _dates(today) if any(map(str.isdigit, value)) else ():
        # In 2026-12-05, "2026-12" is no month.
        if spelled in value and (found := re.search(rf"(?<!\d){re.escape(spelled)}(?![-_/.]?\d)", value)):
            return value[: found.start()] + slot + value[found.end() :]
    return value


@lru_cache(maxsize=16)
def _dates(today: date) -> list[tuple[str, str]]:
    days = [(name, today - timedelta(ago)) for name, ago in _DAYS.items()]
    return [(day.strftime(format), f"{{{name}:{format}}}") for format in _FORMATS for name, day in days]


def with_word_slots(value: str, wording: Wording) -> Iterator[tuple[str, int, int]]:
    """Each way to see words of the request in the value: the value with `SLOT`, and where those words are."""
    # A date's slot and an extension are no words of a name.
    parts = list(_PART.finditer(_DATE_SLOT.sub(lambda slot: "/" * len(slot[0]), value)))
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
    """The longest first."""
    count = len(wording.words)
    return ((start, start + length) for length in range(MAX_SLOT_WORDS, 0, -1) for start in range(count - length + 1))


def key_of(words: Iterable[str]) -> str:
    """The same for "acme corp" and `Acme_Corp`."""
    return _JOINERS.sub("", "".join(words).lower())


def names_for(path: str, listing: Listing) -> Mapping[str, str]:
    """All that could stand in a path's slot, by `key_of`."""
    before, _, after = path.partition(SLOT)
    folder, slash, prefix = before.rpartition("/")
    suffix = after.partition("/")[0]
    fitting = (name for name in listing(folder or slash or ".") if name.startswith(prefix) and name.endswith(suffix))
    return {key_of(word): word for name in fitting if (word := name[len(prefix) : len(name) - len(suffix)])}


def filled(value: str, word: str, today: date) -> str:
    dated = _DATE_SLOT.sub(lambda slot: (today - timedelta(_DAYS[slot[1]])).strftime(slot[2]), value)
    return dated.replace(SLOT, word)


def slots_in(value: str) -> int:
    return (SLOT in value) + len(_DATE_SLOT.findall(value))
