"""The changes that `setup` can offer, each with the reason for it and the settings that it takes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from ...evals.report.wording import count
from ...policy.settings.config import Settings
from ...policy.settings.flags import PREFIX, Flags, flags_in_env_file
from ..doctor.skills import SETTING, skill_lengths
from .findings import Findings
from .settings import VAULT, Setting
from .vaults import find_vault

_WHO_GAINS = "A briefing holds only what its sender could have asked the agent to read."


class Offer(NamedTuple):
    name: str
    question: str
    why: str
    settings: list[Setting]
    is_advised: bool = True
    needs: str | None = None
    """Another offer, which must be taken or in force."""


def platforms_setting(settings: Settings, added: Sequence[str]) -> Setting:
    names: list[JsonValue] = [*dict.fromkeys([*settings.platforms, *added])]
    return Setting(place="planner", key="platforms", value=names)


def offers(home: Path, settings: Settings, findings: Findings) -> Iterator[Offer]:
    """An offer that is in force has no settings left."""
    env_file = home / ".env"
    # A flag in this shell alone would not reach a gateway that a service starts.
    stored = Flags(flags_in_env_file(env_file.read_bytes()) if env_file.is_file() else {})

    def flag(name: str) -> list[Setting]:
        return [Setting(place="flag", key=PREFIX + name, value="1")] if PREFIX + name in stored.lacking(name) else []

    plugin = [Setting(place="plugin", value=True), Setting(place="plugin", key="disabled", value=False)]
    yield Offer(
        "shadow",
        "Turn on shadow?",
        "It plans and records each turn, and changes nothing that the model is sent.",
        [setting for setting in plugin if setting.current(home) != setting] + flag("SHADOW"),
    )
    if not findings.confinement_problem:
        yield Offer("read", "Turn on reads?", _gain(findings), flag("READ"), needs="shadow")
    for name, conversations in findings.platforms.items():
        if name not in settings.platforms:
            why = f"Your history has {count(conversations, 'conversation')} there. {_WHO_GAINS}"
            yield Offer(f"platform {name}", f"Brief turns from {name}?", why, [], needs="read")
    vault = None if settings.brain.vault or settings.brain.url else find_vault(home)
    if vault:
        yield Offer(
            "vault",
            f"Answer from the notes in {vault}?",
            "Passages that match a question go to the model unasked. `exclude` under [brain] keeps a folder out.",
            [Setting(place="planner", key=VAULT, value=str(vault)), *flag("BRAIN")],
            is_advised=False,
            needs="read",
        )
    if fit := skill_lengths(home, os.getcwd()).limit_that_fits():
        why = f"{count(fit.skills, 'skill')} too long for Hermes's limit for a hook could then be briefed."
        limit = Setting(place="hermes", key=SETTING, value=fit.limit)
        yield Offer("hook limit", f"Let a briefing hold {fit.limit:,} characters?", why, [limit], needs="read")
    reaper = Setting(place="reaper", value=True)
    if reaper.current(home) != reaper:
        why = "An abandoned session keeps its memory and its MCP servers. `reap` shows which would be ended now."
        yield Offer("reaper", "End abandoned sessions on a schedule?", why, [reaper], is_advised=False)


def _gain(findings: Findings) -> str:
    what = "The layer makes a turn's first reads itself."
    if not findings.model_calls:
        return what
    return (
        f"{what} On your history that saves about {findings.avoidable_calls:,} of {findings.model_calls:,} model calls."
    )
