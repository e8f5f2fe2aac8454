"""Tells `status` and `setup` how many skills are too long for a briefing."""

import math
import os
from contextlib import suppress
from pathlib import Path

from ...execution.files.hermes_files import as_loaded, installed_skills
from ...execution.files.text import read_text
from ...execution.health import Health
from ...execution.installed.config_file import read_config_or_nothing
from ...execution.installed.host import MAX_BRIEFING_CHARS, host_with_skills
from ...execution.sandbox.protocol import Finding, Passage, Skip
from ...execution.turn.briefing import chars_alone
from ...planner.calls import Call

SETTING = "hooks.output_spill.max_chars"


def report(home: Path, cwd: str) -> Health:
    """Its facts name the limit that lets the most skills be briefed, and how many more those are."""
    host = host_with_skills(read_config_or_nothing(home), home)
    skills, limit, lengths = installed_skills(home, host), host.briefing_limit, {}
    for name, _, folder, _ in skills.values():
        with suppress(Skip):
            text = as_loaded(name, folder, read_text(os.path.join(folder, "SKILL.md")).content)
            finding = Finding((Passage(text),), instructs=True)
            lengths[name] = chars_alone(Call("skill_view", {"name": name}), finding, cwd)
    too_long = sorted(name for name, length in lengths.items() if length > limit)
    fitting = [lengths[name] for name in too_long if lengths[name] <= MAX_BRIEFING_CHARS]
    higher = math.ceil(max(fitting, default=0) / 1000) * 1000
    parts = [f"{len(skills) or 'none'} installed"]
    if left := len(skills) - len(lengths):
        parts.append(f"{left} left to the agent, for secrets, settings or inline shell")
    if too_long:
        parts.append(f"{len(too_long)} too long for Hermes's limit of {limit:,} characters for a hook")
    if fitting:
        parts.append(f"to brief {len(fitting)} more: hermes config set {SETTING} {higher}")
    facts = {"installed": len(skills), "too_long": too_long, "limit": limit}
    return Health("; ".join(parts), facts=facts | {"higher_limit": higher, "would_fit": len(fitting)})
