"""The capabilities that the layer plans and never runs. Those that it can run are in `execution/read/`."""

from pydantic import Field

from ..records import Record
from .record import Capability, same_path


class WebQuery(Record):
    query: str = ""
    limit: int = Field(default=3, ge=1, le=20)


class Pages(Record):
    urls: list[str] = Field(default_factory=list, max_length=5)


class FileToWrite(Record):
    path: str | None = None
    """None where the agent must still choose it."""


class SkillName(Record):
    name: str | None = None


class Intent(Record):
    """The arguments of a task whose exact call is the agent's to write."""

    goal: str = ""
    path: str | None = None
    target: str | None = None


_SKILLS, _EDITS = ("skills_list", "skill_view"), ("write_file", "patch")
AGENT_ONLY = {
    capability.name: capability
    for capability in (
        Capability(name="skills_list", effect="read", arguments=SkillName, stands_for=_SKILLS),
        Capability(name="web_search", effect="network", arguments=WebQuery, recorded=("query",)),
        Capability(name="web_extract", effect="network", arguments=Pages),
        Capability(name="terminal", effect=None, arguments=Intent),
        Capability(name="write_file", effect="write", arguments=FileToWrite, stands_for=_EDITS, matches=same_path),
        Capability(name="patch", effect="write", arguments=FileToWrite, stands_for=_EDITS, matches=same_path),
        Capability(name="memory", effect="write", arguments=Intent),
        Capability(name="skill_manage", effect="write", arguments=Intent),
        Capability(name="cronjob", effect="write", arguments=Intent),
        Capability(name="send_message", effect="write", arguments=Intent),
        Capability(name="think", effect="think", arguments=Intent),
    )
}
