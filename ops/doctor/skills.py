"""The part of `status` that says how many skills a briefing cannot hold."""

import math
import os
from pathlib import Path

from ...execution.files.skill_index import as_loaded, installed_skills
from ...execution.files.text import read_text
from ...execution.hermes.config_file import read_config_or_nothing
from ...execution.hermes.host import MAX_BRIEFING_CHARS, host_with_skills
from ...execution.sandbox.protocol import Finding, Passage, Skip
from ...execution.turn.briefing import chars_alone
from .status import PartStatus

SETTING = "hooks.output_spill.max_chars"


def skills_status(home: Path, cwd: str) -> PartStatus:
    host = host_with_skills(read_config_or_nothing(home), home)
    skills, lengths = installed_skills(home, host), {}
    for name, _, folder, _ in skills.values():
        try:
            text = as_loaded(name, folder, read_text(os.path.join(folder, "SKILL.md")).content)
        except Skip:
            continue
        lengths[name] = chars_alone("skill_view", {"name": name}, Finding((Passage(text),), instructs=True), cwd)
    too_long = sorted(name for name, length in lengths.items() if length > host.briefing_limit)
    parts = [f"{len(skills) or 'none'} installed"]
    if left := len(skills) - len(lengths):
        parts.append(f"{left} left to the agent, for secrets, settings or inline shell")
    if too_long:
        parts.append(f"{len(too_long)} too long for Hermes's limit of {host.briefing_limit:,} characters for a hook")
    if fitting := [lengths[name] for name in too_long if lengths[name] <= MAX_BRIEFING_CHARS]:
        parts.append(
            f"to brief {len(fitting)} more: hermes config set {SETTING} {math.ceil(max(fitting) / 1000) * 1000}"
        )
    figures = {"installed": len(skills), "too_long": too_long, "limit": host.briefing_limit, "setting": SETTING}
    return PartStatus.model_validate({"summary": "; ".join(parts), "problems": [], **figures})
