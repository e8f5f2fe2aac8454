"""The date as the agent knows it."""

from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo


def day_of(timezone: str, time: float | None = None) -> date:
    """Now, by default, in the zone that Hermes tells the model the date in. Like Hermes, it passes over a bad zone."""
    zone = None
    with suppress(KeyError, ValueError, OSError):
        zone = ZoneInfo(timezone) if timezone else None
    return (datetime.now(zone) if time is None else datetime.fromtimestamp(time, zone)).date()
