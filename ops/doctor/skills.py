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


def hook_limit_that_fits(home: Path, cwd: str) -> tuple[int, int]:
    """The limit that lets the most skills be briefed, and how many more those are. Zeros if no limit would help."""
    _, lengths, limit = _measure(home, cwd)
    return _fitting(lengths, limit)


def report(home: Path, cwd: str) -> Health:
    installed, lengths, limit = _measure(home, cwd)
    too_long = sorted(name for name, length in lengths.items() if length > limit)
    parts, (higher, more) = [f"{installed or 'none'} installed"], _fitting(lengths, limit)
    if left := installed - len(lengths):
        parts.append(f"{left} left to the agent, for secrets, settings or inline shell")
    if too_long:
        parts.append(f"{len(too_long)} too long for Hermes's limit of {limit:,} characters for a hook")
    if more:
        parts.append(f"to brief {more} more: hermes config set {SETTING} {higher}")
    return Health("; ".join(parts), facts={"installed": installed, "too_long": too_long, "limit": limit})


def _measure(home: Path, cwd: str) -> tuple[int, dict[str, int], int]:
    """How many skills are installed, the length in a briefing of each that the layer may give, and Hermes's limit."""
    host = host_with_skills(read_config_or_nothing(home), home)
    skills, lengths = installed_skills(home, host), {}
    for name, _, folder, _ in skills.values():
        with suppress(Skip):
            text = as_loaded(name, folder, read_text(os.path.join(folder, "SKILL.md")).content)
            lengths[name] = chars_alone(
                Call("skill_view", {"name": name}), Finding((Passage(text),), instructs=True), cwd
            )
    return len(skills), lengths, host.briefing_limit


def _fitting(lengths: dict[str, int], limit: int) -> tuple[int, int]:
    fitting = [length for length in lengths.values() if limit < length <= MAX_BRIEFING_CHARS]
    return math.ceil(max(fitting, default=0) / 1000) * 1000, len(fitting)
