"""The `skill_view` capability: a skill, whole or not at all."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...planner.calls import Arguments
from ...planner.capabilities.record import Locate
from ...policy.authority.scope import credential_refusal, is_within
from ..files.hermes_files import as_loaded, installed_skills, skill_folders
from ..files.text import read_text
from ..sandbox.protocol import Access, Finding, Passage, Skip, Supplies
from .reader import Reader

if TYPE_CHECKING:
    from ..evidence.situation import Situation


@dataclass
class SkillView:
    name: str = field(metadata={"min_length": 1})


def skill_view(arguments: Arguments, access: Access) -> Finding:
    folder = access.facts["folder"]
    text = as_loaded(arguments["name"], folder, read_text(f"{folder}/SKILL.md").content)
    if 2 * len(text) > access.max_chars:
        raise Skip("it is longer than a briefing may be")
    return Finding((Passage(text),), indivisible=True, instructs=True)


def _supply(situation: "Situation", seconds_left: float, arguments: Arguments) -> Supplies:
    if not (skill := installed_skills(situation.home, situation.host).get(str(arguments["name"]))):
        raise Skip("no such skill is in use")
    if skill.is_ambiguous:
        raise Skip("two skills have this name")
    if skill.name in situation.loaded_skills:
        raise Skip("the conversation holds it")
    if refusal := credential_refusal(f"{skill.folder}/SKILL.md"):
        raise Skip(refusal)
    tops = skill_folders(situation.home, situation.host)
    linked = [] if any(is_within(skill.folder, top) for top in tops) else [skill.folder]
    homes = (*situation.scope.hermes_homes, *situation.scope.user_homes)
    sources = [folder for folder in (*tops, *linked) if not any(is_within(home, folder) for home in homes)]
    return Supplies({"folder": skill.folder}, sources=sources)


def _same_skill(planned: Arguments, actual: Arguments, locate: Locate) -> bool:
    """Whether the agent loaded this skill, perhaps as `category/name`. Loading one of its files is another read."""
    return str(actual.get("name")).rpartition("/")[2] == planned.get("name") and not actual.get("file_path")


READERS = [
    Reader(
        name="skill_view",
        arguments=SkillView,
        function=skill_view,
        starting_rung="brief",
        tool="skill_view",
        tool_result=lambda arguments, finding: {"success": True, "name": arguments["name"], "content": finding.text},
        supply=_supply,
        matches=_same_skill,
        recorded=("name", "file_path"),
    )
]
