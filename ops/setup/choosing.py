"""Which offers are taken: those that the options name, and those that the person agrees to."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...planner.errors import PlannerError
from ...policy.settings.config import Settings
from ..terminal.output import one_line
from .offers import Offer, platforms_setting
from .settings import Setting
from .text import say

_PLATFORM = "platform "


class ChosenOffers(NamedTuple):
    taken: Collection[str]
    """The offers' names, with those that were in force already."""
    changes: list[tuple[Setting, str]]
    """Each with the name of its offer."""


def choose(
    home: Path, settings: Settings, offers: Iterable[Offer], named: Sequence[str], may_ask: bool
) -> ChosenOffers:
    """Every question comes before any change, so that Ctrl-C at one leaves all as it was."""
    taken, changes = list(named), list[tuple[Setting, str]]()
    for offer in offers:
        is_platform = offer.name.startswith(_PLATFORM)
        shown = [platforms_setting(settings, _platforms([*taken, offer.name]))] if is_platform else offer.settings
        made = [setting for setting, _ in changes]
        is_open = may_ask and (not offer.needs or offer.needs in taken)
        # Routines that were shown are accepted only by a yes, even if their flags are on already.
        is_in_force = not offer.grants and all(setting in made for setting in shown)
        if offer.name in taken or is_in_force or (is_open and _agrees(home, offer, shown)):
            taken.append(offer.name)
            changes += [(setting, offer.name) for setting in offer.settings if setting not in made]
    if added := [name for name in _platforms(taken) if name not in settings.platforms]:
        changes.append((platforms_setting(settings, added), "platforms"))
    # The flags come last: until they are set, nothing that went before has any effect on a turn.
    return ChosenOffers(taken, sorted(changes, key=lambda change: change[0].place == "flag"))


def _platforms(offers: Sequence[str]) -> list[str]:
    return [name.removeprefix(_PLATFORM) for name in offers if name.startswith(_PLATFORM)]


def _agrees(home: Path, offer: Offer, shown: list[Setting]) -> bool:
    print()
    say(offer.why, *offer.grants, *(f"  {setting.text(home)}" for setting in shown))
    while True:
        try:
            answer = input(f"{one_line(offer.question)} [{'Y/n' if offer.is_advised else 'y/N'}] ").strip().lower()
        except EOFError as error:
            print()
            raise PlannerError("nobody answered, so nothing was changed; use --yes to be asked nothing") from error
        if answer in ("", "y", "yes", "n", "no"):
            return answer.startswith("y") if answer else offer.is_advised
