"""The one form in which a part of the product tells `status` and `doctor` how it is."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Health(NamedTuple):
    summary: str
    problems: Sequence[str] = ()
    """Each is one line: the cause, then the remedy."""
    facts: Mapping[str, object] = {}
    """Further keys for `status --json`."""
    is_a_choice: bool = False
    """Whether it tells of something that the operator may well mean, which `doctor` only notes."""
