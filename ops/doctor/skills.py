"""The part of `status` that says how many skills a briefing cannot hold."""

import math
import os
from pathlib import Path
from typing import NamedTuple

from ...execution.files.skill_index import as_loaded, installed_skills
from ...execution.files.text import read_text
from ...execution.installed.config_file import read_config_or_nothing
from ...execution.installed.host import MAX_BRIEFING_CHARS, host_with_skills
from ...execution.sandbox.protocol import Finding, Passage, Skip
from ...execution.turn.briefing import chars_alone
from .status import PartStatus

SETTING = "hooks.output_spill.max_chars"


class FittingLimit(NamedTuple):
    limit: int
    skills: int
    """How many more it lets through."""


class SkillLengths(NamedTuple):
    installed: int
    lengths: dict[str, int]
    """In a briefing, of each skill that the layer may give."""
    limit: int

    @property
    def too_long(self) -> list[str]:
        return sorted(name for name, length in self.lengths.items() if length > self.limit)

    def limit_that_fits(self) -> FittingLimit | None:
        fitting = [length for length in self.lengths.values() if self.limit < length <= MAX_BRIEFING_CHARS]
        return FittingLimit(math.ceil(max(fitting) / 1000) * 1000, len(fitting)) if fitting else None


def skill_lengths(home: Path, cwd: str) -> SkillLengths:
    host = host_with_skills(read_config_or_nothing(home), home)
    skills, lengths = installed_skills(home, host), {}
    for name, _, folder, _ in skills.values():
        try:
            text = as_loaded(name, folder, read_text(os.path.join(folder, "SKILL.md")).content)
        except Skip:
            continue
        lengths[name] = chars_alone("skill_view", {"name": name}, Finding((Passage(text),), instructs=True), cwd)
    return SkillLengths(len(skills), lengths, host.briefing_limit)


def skills_status(home: Path, cwd: str) -> PartStatus:
    skills = skill_lengths(home, cwd)
    parts = [f"{skills.installed or 'none'} installed"]
    if left := skills.installed - len(skills.lengths):
        parts.append(f"{left} left to the agent, for secrets, settings or inline shell")
    if too_long := skills.too_long:
        parts.append(f"{len(too_long)} too long for Hermes's limit of {skills.limit:,} characters for a hook")
    if fit := skills.limit_that_fits():
        parts.append(f"to brief {fit.skills} more: hermes config set {SETTING} {fit.limit}")
    figures = {"installed": skills.installed, "too_long": too_long, "limit": skills.limit, "setting": SETTING}
    return PartStatus.model_validate({"summary": "; ".join(parts), "problems": [], **figures})
