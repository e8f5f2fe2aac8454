"""A past turn as learning sees it: its telling words, and each way to describe each of its leading reads."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from ...execution.evidence.dates import day_of
from ...execution.host import Host
from ...execution.plugins.recipes import wording_parser
from ...planner.prefetch.slots import key_of, with_date_slot, with_word_slots
from ...planner.prefetch.wording import Wording
from .examples import Example, ReadKey, leading_reads

# A damaged row may give any time, and a date has its limits.
_EARLIEST, _LATEST = 0, 2**33


class Instance(NamedTuple):
    """How a read fits a template."""

    read: ReadKey
    start: int = 0
    end: int = 0
    """The words of the request that fill its slot."""


@dataclass(frozen=True, slots=True)
class StudiedTurn:
    example: Example
    wording: Wording
    day: date
    templates: dict[ReadKey, Instance]

    def wording_for(self, template: ReadKey) -> Wording:
        _, start, end = self.templates[template]
        return self.wording.with_slot(start, end) if end else self.wording

    def filling_of(self, template: ReadKey) -> str:
        _, start, end = self.templates[template]
        return key_of(self.wording.spellings[start:end])

    def is_covered_by(self, templates: Container[ReadKey]) -> bool:
        """Whether each of its reads fits one of them."""
        covered = {instance.read for template, instance in self.templates.items() if template in templates}
        return all(instance.read in covered for instance in self.templates.values())

    def made(self, template: ReadKey, word: str) -> bool:
        return template in self.templates and self.filling_of(template) in ("", key_of(word))


def day_then(time: float, host: Host) -> date:
    return day_of(host.timezone, time if _EARLIEST < time < _LATEST else _EARLIEST)


def studied(example: Example, host: Host) -> StudiedTurn:
    wording = wording_parser()(example.request)
    day = day_then(example.time, host)
    templates: dict[ReadKey, Instance] = {}
    for read in leading_reads(example, host.tilde):
        for template, instance in _templates(read, wording, day):
            templates.setdefault(template, instance)
    return StudiedTurn(example, wording, day, templates)


def _templates(read: ReadKey, wording: Wording, day: date) -> Iterator[tuple[ReadKey, Instance]]:
    """The read itself, with a slot for the date, and with a slot for words of the request."""
    dated = {name: with_date_slot(value, day) if isinstance(value, str) else value for name, value in read.arguments}
    yield read, Instance(read)
    yield read._replace(arguments=tuple(dated.items())), Instance(read)
    for name in dated.keys() & {"path", "pattern", "query", "name"}:
        for value, start, end in with_word_slots(str(dated[name]), wording):
            yield read._replace(arguments=tuple((dated | {name: value}).items())), Instance(read, start, end)
