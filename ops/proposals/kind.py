"""What `reflect` asks of each kind of proposal."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar

from ...planner.errors import PlannerError, Refusal

_Item = TypeVar("_Item")


class Listing(NamedTuple):
    lines: Sequence[str] = ()
    data: Mapping[str, object] = {}
    """Its keys in `reflect --json`."""
    proposes: bool = False


class Change(NamedTuple):
    id: str
    file: Path
    notes: Sequence[str] = ()


@dataclass
class Kind(ABC):
    home: Path
    history: Path | None = None
    """To read in place of Hermes's state.db."""
    prefixes: ClassVar[tuple[str, ...]] = ()
    """What its ids begin with. An id that no kind claims is a habit's."""
    edits_a_file: ClassVar[bool] = True
    """Whether the operator is pointed to the changed file, and not to the command that takes the change back."""

    def listing(self, details: bool) -> Listing:
        return Listing()

    @abstractmethod
    def accept(self, ids: Sequence[str]) -> Iterator[Change]: ...

    def accept_safe(self) -> Iterator[Change | Refusal]:
        """What `--accept all` takes, and why it leaves the rest."""
        return iter(())

    @abstractmethod
    def remove(self, id: str) -> Change: ...


def one(id: str, by_id: Mapping[str, _Item]) -> _Item:
    if id not in by_id:
        raise PlannerError(f"there is no {id!r}; `reflect` and `report` list what can be accepted and removed")
    return by_id[id]
