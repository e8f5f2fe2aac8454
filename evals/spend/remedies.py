"""What would cut the bill most: routines, pausing a broken job, and those of Hermes's own settings that it has."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from ...execution.history.database import Database
from ...execution.history.rows import AUXILIARY, Damaged, skills_index
from ...execution.installed import cost_settings
from ...execution.installed.config_file import is_enabled, read_config_or_nothing
from ...execution.routines.jobs import Jobs
from ...planner.capabilities.tool_names import capability_of
from ...planner.records import Record
from ...policy.settings.flags import Flags
from ..routines.study import JobStudy, RoutineProposal, proposals_of
from .bill import Cost, weekly
from .jobs import JobCost
from .ledger import CHARS_PER_TOKEN, PRUNE_FROM_TOKENS, WEEK_S, Entry, by_job

MIN_CALLS = 100
"""Of a platform, over a week or more, before anything counts as unused there."""
_WORTH_A_SHARE = 0.005
_INDEX_LINE = re.compile(r"^ +- ([\w.-]+)(?::.*)?\n", re.MULTILINE)
# Hermes applies its settings for a platform to chats alone.
_NOT_CHATS = ("cron", "subagent", "curator", "tool", "unknown", "webhook")


class Remedy(Record):
    id: str
    kind: Literal["routine", "pause", "setting"]
    title: str
    saving: Cost
    """A week's, estimated."""
    job: str | None = None
    source: str | None = None
    """The platform whose calls it makes cheaper. None for all."""
    key: str = ""
    """In Hermes's config.yaml."""
    value: JsonValue = None
    command: str = ""
    needs_setup: bool = False
    """A routine does, while the flag for routines is off."""


def find_remedies(
    home: Path, entries: Sequence[Entry], jobs: Sequence[JobCost], studies: Sequence[JobStudy]
) -> list[Remedy]:
    """What would cut the bill, the greatest saving first."""
    if not entries:
        return []
    recent = [entry for entry in entries if entry.time > entries[-1].time - 4 * WEEK_S]
    broken = {job.job: job for job in jobs if job.is_active and job.health in ("failing", "unanswered", "duplicate")}
    is_off = not Flags(os.environ).on("WRITE")
    found = [
        *_pauses(recent, [broken[id] for id in Jobs(home).by_id if id in broken]),
        *_routines([study for study in studies if study.job.id not in broken], as_one=is_off),
    ]
    floor = _WORTH_A_SHARE * Cost.of(recent, weekly(recent, recent)).weight
    found += [remedy for remedy in _settings(home, recent) if remedy.saving.weight > floor]
    # `hermes planner` exists only once the plugin is enabled.
    program = "hermes planner" if is_enabled(read_config_or_nothing(home)) else "hermes-planner"

    def with_command(remedy: Remedy) -> Remedy:
        needs_setup = is_off and remedy.kind == "routine"
        command = f"{program} {'setup --jobs' if needs_setup else f'reflect --accept {remedy.id}'}"
        return remedy.model_copy(update={"command": command, "needs_setup": needs_setup})

    return sorted(map(with_command, found), key=lambda remedy: remedy.saving.size, reverse=True)


def _routines(studies: Sequence[JobStudy], as_one: bool) -> Iterator[Remedy]:
    """A remedy for each routine that saves something, or with `as_one` a single one for `setup --jobs`."""
    found = [p for p, _ in proposals_of(studies).values() if isinstance(p, RoutineProposal) and p.saving.tokens > 0]
    for first, *rest in [found] if as_one and found else [[proposal] for proposal in found]:
        savings = [proposal.saving for proposal in (first, *rest)]
        others = f" and {rest[0].name if len(rest) == 1 else f'{len(rest)} other jobs'}" if rest else ""
        yield Remedy(
            id=first.id,
            kind="routine",
            title=f"Give {first.name}{others} a routine, which calls the model less",
            saving=Cost(usd=sum(s.usd or 0 for s in savings) or None, weight=sum(s.tokens for s in savings)),
            job=None if rest else first.job,
        )


def _pauses(recent: Sequence[Entry], broken: Sequence[JobCost]) -> Iterator[Remedy]:
    runs = by_job(entry for entry in recent if entry.time > recent[-1].time - WEEK_S)
    for job in broken:
        why = "a duplicate" if job.health == "duplicate" else "until you have mended it"
        title, saving = f"Pause {job.name}, {why}", Cost.of(runs[job.job])
        yield Remedy(id=f"pause-{job.job}", kind="pause", title=title, saving=saving, job=job.job)


def _settings(home: Path, recent: Sequence[Entry]) -> Iterator[Remedy]:
    if cost_settings.can_start_pruning(home):
        saving = _share_of(recent, [entry.prunable for entry in recent])
        title, key = "Have Hermes prune old tool results in long chats", cost_settings.PRUNING
        yield Remedy(id="setting-prune", kind="setting", title=title, saving=saving, key=key, value=PRUNE_FROM_TOKENS)
    chats = {entry.source for entry in recent if not entry.job and not entry.source.startswith(AUXILIARY)}
    for platform in sorted(chats.difference(_NOT_CHATS)):
        of = [entry for entry in recent if entry.source == platform]
        if sum(entry.calls for entry in of) >= MIN_CALLS and of[-1].time - of[0].time >= WEEK_S:
            yield from _unused(home, platform, of)


def _unused(home: Path, platform: str, entries: Sequence[Entry]) -> Iterator[Remedy]:
    history = Database(home / "state.db")
    tools, skills = history.used_on(platform)
    ends = history.sessions({entries[0].session, entries[-1].session}.__contains__, by_time=True)
    indexes = [_index(session.row.system_prompt or "") for session in ends if not isinstance(session, Damaged)] or [{}]
    # A skill that has come since has had no chance to be used.
    idle_skills = {name: chars for name, chars in indexes[-1].items() if name in indexes[0] and name not in skills}
    for what, change in (
        ("skills", cost_settings.without_skills(home, platform, idle_skills)),
        ("toolsets", cost_settings.without_toolsets(home, platform, set(map(capability_of, tools)))),
    ):
        if change:
            named = ", ".join(change.names) if what == "toolsets" else f"{len(change.names)} of them"
            yield Remedy(
                id=f"setting-{what}-{platform}",
                kind="setting",
                title=f"Turn off the {what} that {platform} has never used ({named})",
                saving=_share_of(entries, [entry.prefix_weight * change.chars / CHARS_PER_TOKEN for entry in entries]),
                source=platform,
                key=change.key,
                value=list(change.value),
            )


def _index(system: str) -> dict[str, int]:
    """The characters that each skill takes in a system prompt."""
    return {line[1]: len(line[0]) for line in _INDEX_LINE.finditer(skills_index(system))}


def _share_of(entries: Sequence[Entry], saved: Sequence[float]) -> Cost:
    """A week's cost of these weights, each at its own entry's price."""
    factor = weekly(entries, entries)
    parts = [(entry, min(weight, entry.weight)) for entry, weight in zip(entries, saved, strict=True) if entry.weight]
    priced = [entry.usd * weight / entry.weight for entry, weight in parts if entry.usd]
    return Cost(usd=round(sum(priced) * factor, 4) if priced else None, weight=round(sum(w for _, w in parts) * factor))
