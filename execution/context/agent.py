"""Evidence about the agent itself: its skills, its memory entries and the session's tools."""

import time
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ...planner.evidence import Evidence, Fact
from ..read.protocol import Skip
from ..read.text import read_text
from ..situation import Situation

MAX_SKILLS = 500
MAX_MEMORY_BYTES = 1 << 20
MAX_MEMORIES = 200
SKILLS_REFRESH_S = 60


def agent_source(situation: Situation, evidence: Evidence) -> Evidence:
    tools = [Fact(kind="tool", text=name, source="session") for name in sorted(situation.host.tools or ())]
    skills = _skills(situation.home / "skills", int(time.monotonic() // SKILLS_REFRESH_S))
    facts = (*evidence.facts, *tools, *skills, *_memories(situation.home / "memories"))
    return evidence.model_copy(update={"facts": facts})


@lru_cache(maxsize=8)
def _skills(folder: Path, _period: int) -> tuple[Fact, ...]:
    manifests = (path for depth in (1, 2, 3) for path in folder.glob("[!.]*/" * depth + "SKILL.md"))
    names = sorted({path.parent.name for path in islice(manifests, MAX_SKILLS)})
    return tuple(Fact(kind="skill", text=name, source="skills") for name in names)


def _memories(folder: Path) -> list[Fact]:
    facts = []
    for name in ("MEMORY.md", "USER.md"):
        with suppress(Skip):
            entries = read_text(str((folder / name).resolve()), MAX_MEMORY_BYTES).content.split("\n§\n")
            facts += [Fact(kind="memory", text=entry.strip(), source=name) for entry in entries if entry.strip()]
    return facts[:MAX_MEMORIES]
