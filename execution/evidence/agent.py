"""Evidence about the agent itself: its skills, its memory entries and the session's tools."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...planner.evidence import Evidence, Fact
from ..files.skill_index import MAX_SKILLS, installed_skills
from ..files.text import read_text
from ..sandbox.protocol import Skip
from .situation import Situation

MAX_MEMORY_BYTES = 1 << 20
MAX_MEMORIES = 200


def agent_source(situation: Situation, evidence: Evidence) -> Evidence:
    host = situation.host
    tools = [Fact(kind="tool", text=name, source="session") for name in sorted(host.tools or ())]
    skills = [_skill_fact(skill.name, skill.description) for skill in installed_skills(situation.home, host).values()]
    skills += [Fact(kind="loaded_skill", text=name, source="conversation") for name in sorted(situation.loaded_skills)]
    memories = situation.look("memories", lambda: _memories(situation.home / "memories"))
    facts = (*evidence.facts, *tools, *skills, *memories)
    return evidence.model_copy(update={"facts": facts})


@lru_cache(maxsize=2 * MAX_SKILLS)
def _skill_fact(name: str, description: str) -> Fact:
    return Fact(kind="skill", text=name, source="skills", detail=description)


def _memories(folder: Path) -> list[Fact]:
    facts = []
    for name in ("MEMORY.md", "USER.md"):
        with suppress(Skip):
            entries = read_text(str((folder / name).resolve()), MAX_MEMORY_BYTES).content.split("\n§\n")
            facts += [Fact(kind="memory", text=entry.strip(), source=name) for entry in entries if entry.strip()]
    return facts[:MAX_MEMORIES]
