"""The changes that `setup` can offer, each with the evidence for it and the settings that it takes."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import JsonValue

from ...evals.replay.promotions import ChatStudy, PayingPromotion
from ...evals.report.wording import count
from ...evals.routines.study import JobStudy, RoutineProposal, proposals_of, study_jobs
from ...evals.spend.overview import Overview, overview
from ...execution.installed.host import operator_host
from ...execution.installed.installation import env_file
from ...execution.sandbox.confine import confinement_obstacle
from ...planner.errors import PlannerError
from ...policy.settings.config import NEVER_OFFERED, Settings
from ...policy.settings.flags import PREFIX, Flags, flags_in_env_file
from ..doctor import skills
from ..routines.text import proposal_lines
from .settings import VAULT, Setting

_WHO_GAINS = "Reading ahead gives the model only what the sender could have asked the agent to read."


@dataclass
class Findings:
    """What `setup` learns before it offers anything: whether reads can be confined, and what the history says."""

    confinement_problem: str | None
    overview: Overview = field(default_factory=Overview)
    routines: list[tuple[RoutineProposal, JobStudy]] = field(default_factory=list)
    promotions: list[PayingPromotion] = field(default_factory=list)
    model_calls: Counter[str] = field(default_factory=Counter)
    """By platform, in the latest conversations."""
    avoidable_calls: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    @property
    def platforms(self) -> list[str]:
        """Where people talk to the agent, the costliest first."""
        return [row.source for row in self.overview.spend if row.source not in NEVER_OFFERED]


def gather_findings(home: Path, settings: Settings) -> Findings:
    """Studies the machine and the history. If that cannot be read, `setup` goes on without its evidence."""
    findings, path = Findings(confinement_obstacle(settings.allow_unconfined_reads)), home / "state.db"
    if not path.exists():
        return findings
    try:
        studies, host = study_jobs(home), operator_host()
        findings.overview = overview(home, studies=studies)
        findings.routines = [
            (p, study) for p, study in proposals_of(studies).values() if isinstance(p, RoutineProposal)
        ]
        chat = ChatStudy(home, host)
        findings.model_calls, findings.avoidable_calls = chat.model_calls, chat.avoidable_calls
        findings.promotions = chat.paying()
    except PlannerError as error:
        findings.problems.append(str(error))
    return findings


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
    platform: str | None = None
    """The platform that it adds to `platforms`. All that are taken make one setting."""


def platforms_setting(settings: Settings, added: Sequence[str]) -> Setting:
    names: list[JsonValue] = [*dict.fromkeys([*settings.platforms, *added])]
    return Setting(place="planner", key="platforms", value=names)


def offers(home: Path, settings: Settings, findings: Findings, wants_jobs: bool, notify: str | None) -> Iterator[Offer]:
    """What can be turned on, in the order of asking. An offer that is in force has no settings left."""
    # A flag in this shell alone would not reach a gateway that a service starts.
    stored = Flags(flags_in_env_file(env_file(home)))

    def flag(name: str) -> list[Setting]:
        return [Setting(place="flag", key=PREFIX + name, value="1")] if PREFIX + name in stored.lacking(name) else []

    plugin = [Setting(place="plugin", value=True), Setting(place="plugin", key="disabled", value=False)]
    yield Offer(
        "shadow",
        "Turn on shadow?",
        "Shadow turns the plugin on: it records each turn, and changes nothing. The other choices need it.",
        [setting for setting in plugin if setting.current(home) != setting] + flag("SHADOW"),
    )
    routines = [line for proposal, _ in findings.routines for line in proposal_lines(proposal)]
    if routines or wants_jobs:
        yield Offer(
            "jobs",
            f"Give {count(len(findings.routines), 'job')} a routine?",
            "A routine does a job's usual steps and gives its usual answers, and calls the model for the rest. "
            "It needs the READ and WRITE flags. These also turn on reading ahead, and let tasks that you start "
            "with `hermes planner run` make changes.",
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
        yield Offer(f"platform {name}", f"Read ahead for {name} too?", why, [], gains, needs="read", platform=name)
    chats = [name for name in findings.platforms if name not in ("cli", "tui")]
    if target := notify or next(iter(chats), None):
        notices = Setting(place="notices", value=target)
        is_on = (now := notices.current(home)) == notices or (now.value and not notify)
        why = "You get one message when a job starts failing, and at most one a week when a remedy is worth having."
        yield Offer(
            "notices",
            f"Send these notices to your home channel on {target}?",
            why,
            [notices] * (not is_on),
            needs="shadow",
        )
    vault = None if settings.brain.vault or settings.brain.url else _find_vault(home)
    if vault:
        yield Offer(
            "vault",
            f"Answer from the notes in {vault}?",
            "Passages that match a question go to the model unasked. `exclude` under [brain] keeps a folder out.",
            [Setting(place="planner", key=VAULT, value=str(vault)), *flag("BRAIN")],
            is_advised=False,
            needs="read",
        )
    lengths: Mapping[str, Any] = skills.report(home, os.getcwd()).facts
    if more := lengths["would_fit"]:
        higher = lengths["higher_limit"]
        why = f"{count(more, 'skill')} too long for Hermes's limit for a hook could then be briefed."
        limit = Setting(place="hermes", key=skills.SETTING, value=higher)
        yield Offer("hook limit", f"Let a briefing hold {higher:,} characters?", why, [limit], needs="read")
    reaper = Setting(place="reaper", value=True)
    if reaper.current(home) != reaper:
        why = "An abandoned session keeps its memory and its MCP servers. `reap` shows which would be ended now."
        yield Offer("reaper", "End abandoned sessions on a schedule?", why, [reaper], is_advised=False)


def _gain(findings: Findings, platforms: Sequence[str]) -> str:
    if not (used := [name for name in platforms if findings.model_calls[name]]):
        return ""
    saved, calls = (sum(counts[name] for name in used) for counts in (findings.avoidable_calls, findings.model_calls))
    gain = f"{saved:,} of {count(calls, 'model call')}"
    return f" In your latest conversations on {' and '.join(used)}, that saves about {gain}."


def _find_vault(home: Path) -> Path | None:
    """The vault that Hermes's Obsidian skill is given, or that Obsidian knows, or a marked folder near the top."""
    user = Path.home()
    named = [Path(os.path.expanduser(path)) for path in [os.environ.get("OBSIDIAN_VAULT_PATH")] if path]
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        known = json.loads((user / ".config/obsidian/obsidian.json").read_bytes())["vaults"].values()
        named += [Path(vault["path"]) for vault in known]
    marks = (
        mark.parent
        for depth in (1, 2)
        for top in (user, home / "workspace")
        for mark in sorted(top.glob("[!.]*/" * depth + ".obsidian"))
    )
    return next((path for path in chain(named, marks) if path.is_absolute() and path.is_dir()), None)
