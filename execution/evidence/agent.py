"""Evidence about the agent itself: its skills, its memory entries and the session's tools."""

import re
import time
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ...planner.evidence import Evidence, Fact
from ..files.text import read_bytes, read_text
from ..sandbox.protocol import Skip
from ..turn.situation import Situation

MAX_SKILLS = 500
MAX_MEMORY_BYTES = 1 << 20
MAX_MEMORIES = 200
SKILLS_REFRESH_S = 60
# A skill's name is a slug on a line of its own. Parsing hundreds of front matters would outlast a first turn.
_SKILL_NAME = re.compile(r"""\A---(?:\n(?!---).*+)*?\nname:[ \t]*+["']?([^"'#\n]++)""")


def agent_source(situation: Situation, evidence: Evidence) -> Evidence:
    host = situation.host
    tools = [Fact(kind="tool", text=name, source="session") for name in sorted(host.tools or ())]
    folders, period = (str(situation.home / "skills"), *host.skill_folders), int(time.monotonic() // SKILLS_REFRESH_S)
    skills = [skill for skill in _skills(folders, period) if skill.text not in host.disabled_skills]
    memories = situation.look("memories", lambda: _memories(situation.home / "memories"))
    facts = (*evidence.facts, *tools, *skills, *memories)
    return evidence.model_copy(update={"facts": facts})


@lru_cache(maxsize=8)
def _skills(folders: tuple[str, ...], _period: int) -> tuple[Fact, ...]:
    globs = ((Path(folder), "[!.]*/" * depth + "SKILL.md") for folder in folders for depth in range(4))
    manifests = islice((path for folder, glob in globs for path in folder.glob(glob)), MAX_SKILLS)
    return tuple(Fact(kind="skill", text=name, source="skills") for name in sorted(set(map(_skill_name, manifests))))


def _skill_name(manifest: Path) -> str:
    """Hermes lists and disables a skill by the name in its front matter."""
    with suppress(Skip):
        head = read_bytes(str(manifest.resolve()), 4_000, "start").content.decode("utf-8-sig", errors="replace")
        if found := _SKILL_NAME.match(head.replace("\r", "")):
            return found[1].strip()
    return manifest.parent.name


def _memories(folder: Path) -> list[Fact]:
    facts = []
    for name in ("MEMORY.md", "USER.md"):
        with suppress(Skip):
            entries = read_text(str((folder / name).resolve()), MAX_MEMORY_BYTES).content.split("\n§\n")
            facts += [Fact(kind="memory", text=entry.strip(), source=name) for entry in entries if entry.strip()]
    return facts[:MAX_MEMORIES]
