"""The changes that `setup` can offer, each with the reason for it and the settings that it takes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from ...evals.report.wording import count
from ...policy.settings.config import Settings
from ...policy.settings.flags import PREFIX, Flags, flags_in_env_file
from ..doctor.skills import SETTING, hook_limit_that_fits
from ..routines.text import proposal_lines
from .findings import Findings
from .settings import VAULT, Setting
from .vaults import find_vault

_WHO_GAINS = "Reading ahead gives the model only what the sender could have asked the agent to read."


class Offer(NamedTuple):
    name: str
    question: str
    why: str
    settings: list[Setting]
    is_advised: bool = True
    needs: str | None = None
    """Another offer, which must be taken or in force."""
    grants: Sequence[str] = ()
    """What else taking it allows, word for word."""


def platforms_setting(settings: Settings, added: Sequence[str]) -> Setting:
    names: list[JsonValue] = [*dict.fromkeys([*settings.platforms, *added])]
    return Setting(place="planner", key="platforms", value=names)


def offers(home: Path, settings: Settings, findings: Findings, wants_jobs: bool, notify: str | None) -> Iterator[Offer]:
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
        "In shadow, the plugin records each turn and changes nothing that the model is sent. The rest needs it.",
        [setting for setting in plugin if setting.current(home) != setting] + flag("SHADOW"),
    )
    routines = [line for proposal, _ in findings.routines for line in proposal_lines(proposal)]
    if routines or wants_jobs:
        yield Offer(
            "jobs",
            f"Give {count(len(findings.routines), 'job')} a routine?",
            "A routine does a job's usual steps and gives its usual answers, and calls the model for the rest. "
            "Its flags also turn on reads, and let work orders be more than dry runs.",
            flag("READ") + flag("WRITE"),
            needs="shadow",
            grants=routines,
        )
    if not findings.confinement_problem:
        why = f"The planner then makes a turn's first reads itself.{_gain(findings, settings.platforms)}"
        yield Offer("read", "Turn on reads?", why, flag("READ"), needs="shadow")
    for name in (name for name in findings.platforms if name not in settings.platforms):
        why = f"{_WHO_GAINS}{_gain(findings, [name])}"
        gains = findings.avoidable_calls[name] > 0
        yield Offer(f"platform {name}", f"Read ahead for {name} too?", why, [], is_advised=gains, needs="read")
    chats = [name for name in findings.platforms if name not in ("cli", "tui")]
    if target := notify or next(iter(chats), None):
        notices = Setting(place="notices", value=target)
        is_on = (now := notices.current(home)) == notices or (now.value and not notify)
        why = "You get one message when a job starts failing, and at most one a week when a remedy is worth having."
        yield Offer(
            "notices", f"Send those to your home channel on {target}?", why, [notices] * (not is_on), needs="shadow"
        )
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
    higher, more = hook_limit_that_fits(home, os.getcwd())
    if more:
        why = f"{count(more, 'skill')} too long for Hermes's limit for a hook could then be briefed."
        limit = Setting(place="hermes", key=SETTING, value=higher)
        yield Offer("hook limit", f"Let a briefing hold {higher:,} characters?", why, [limit], needs="read")
    reaper = Setting(place="reaper", value=True)
    if reaper.current(home) != reaper:
        why = "An abandoned session keeps its memory and its MCP servers. `reap` shows which would be ended now."
        yield Offer("reaper", "End abandoned sessions on a schedule?", why, [reaper], is_advised=False)


def _gain(findings: Findings, platforms: Sequence[str]) -> str:
    used = [name for name in platforms if findings.model_calls[name]]
    saved, calls = (sum(counts[name] for name in used) for counts in (findings.avoidable_calls, findings.model_calls))
    where = " and ".join(used)
    return (
        f" In your latest conversations on {where}, that saves about {saved:,} of {count(calls, 'model call')}."
        * bool(used)
    )
