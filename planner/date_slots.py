"""Slots for the dates in a step's arguments, such as `{today:%Y-%m-%d}`, so that the step can follow the calendar."""

import re
from datetime import date, timedelta
from functools import lru_cache

from .calls import Arguments

DATE_SLOT = re.compile(r"(?<!\$)\{(?P<day>today|yesterday|tomorrow):(?P<format>(?:%[YmdGV]|[-_/.W])+)\}")
_DAYS_AGO = {"today": 0, "yesterday": 1, "tomorrow": -1}
# The longest come first, so that a day is not taken for its month.
_DAY_FORMATS = ("%Y-%m/%Y-%m-%d", "%Y/%m/%Y-%m-%d", "%Y/%Y-%m-%d", "%Y-%m-%d", "%Y/%m/%d", "%Y_%m_%d", "%d-%m-%Y")
_FORMATS = (*_DAY_FORMATS, "%d.%m.%Y", "%Y.%m.%d", "%Y%m%d", "%G-W%V", "%Y-%m", "%Y/%m")


def with_date_slots(text: str, today: date) -> str:
    """Puts a slot, such as `{today:%Y-%m-%d}`, in the place of each date that is today's or next to it."""
    for spelled, pattern, slot in _dates(today) if any(map(str.isdigit, text)) else ():
        text = re.sub(pattern, slot, text) if spelled in text else text
    return text


def dated(arguments: Arguments, today: date) -> dict[str, object]:
    return {name: with_date_slots(v, today) if isinstance(v, str) else v for name, v in arguments.items()}


def with_dates(text: str, today: date) -> str:
    """Fills the slots that `with_date_slots` makes."""
    return DATE_SLOT.sub(lambda slot: (today - timedelta(_DAYS_AGO[slot["day"]])).strftime(slot["format"]), text)


@lru_cache(maxsize=16)
def _dates(today: date) -> list[tuple[str, str, str]]:
    dates = []
    for form in _FORMATS:
        for name, ago in _DAYS_AGO.items():
            spelled = (today - timedelta(ago)).strftime(form)
            ending = "" if "%d" in form else r"(?![-_/.]?\d)"  # In 2026-12-05, "2026-12" is no month.
            dates.append((spelled, rf"(?<!\d){re.escape(spelled)}{ending}", f"{{{name}:{form}}}"))
    return dates
