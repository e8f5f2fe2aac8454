"""What a task can be: Hermes's tools by their own names, with typed arguments and an effect."""

from typing import Literal

from pydantic import Field

from ..records import Record

Effect = Literal["read", "network", "write", "think"]
Risk = Literal["outward", "destructive"]


class ReadFile(Record):
    path: str = Field(min_length=1)
    offset: int = Field(default=1, ge=1)
    limit: int = Field(default=2000, ge=1, le=2000)


class SearchFiles(Record):
    pattern: str = Field(default="*", min_length=1)
    """A glob for `files`; a regular expression for `content`."""
    target: Literal["files", "content"] = "files"
    path: str = "."
    file_glob: str | None = None
    ignore_case: bool = False
    kind: Literal["file", "folder", "any"] = "any"
    depth: int | None = Field(default=None, ge=1)
    """1 lists a folder's own entries."""
    newer_than_s: int | None = Field(default=None, ge=0)
    older_than_s: int | None = Field(default=None, ge=0)
    min_bytes: int | None = Field(default=None, ge=0)
    max_bytes: int | None = Field(default=None, ge=0)
    sort: Literal["name", "newest", "oldest", "largest", "smallest"] = "name"
    limit: int = Field(default=50, ge=1, le=500)


class Query(Record):
    query: str = ""
    limit: int = Field(default=3, ge=1, le=20)


class Pages(Record):
    urls: list[str] = Field(default_factory=list, max_length=5)


class Target(Record):
    path: str | None = None
    """None where the agent must still choose it."""


class Named(Record):
    name: str | None = None


class NoteName(Record):
    name: str = Field(min_length=1)
    """A path in the vault, a title, an alias or a date. `#Heading` after it asks for one section."""
    query: str = ""
    """Chooses the passages of a note that is too long to give whole."""


class Intent(Record):
    """For a step whose exact arguments are the agent's to write."""

    goal: str = ""
    path: str | None = None
    target: str | None = None


class Capability(Record):
    name: str
    effect: Effect | None
    """None where the effect follows the request's intent, as a shell command's does."""
    arguments: type[Record] | None = None
    """None leaves the arguments unchecked, which only suits a task that the layer never runs."""


CAPABILITIES = {
    capability.name: capability
    for capability in (
        Capability(name="read_file", effect="read", arguments=ReadFile),
        Capability(name="search_files", effect="read", arguments=SearchFiles),
        Capability(name="session_search", effect="read", arguments=Query),
        Capability(name="search_notes", effect="read", arguments=Query),
        Capability(name="read_note", effect="read", arguments=NoteName),
        Capability(name="skills_list", effect="read", arguments=Named),
        Capability(name="skill_view", effect="read", arguments=Named),
        Capability(name="web_search", effect="network", arguments=Query),
        Capability(name="web_extract", effect="network", arguments=Pages),
        Capability(name="terminal", effect=None, arguments=Intent),
        Capability(name="write_file", effect="write", arguments=Target),
        Capability(name="patch", effect="write", arguments=Target),
        Capability(name="memory", effect="write", arguments=Intent),
        Capability(name="skill_manage", effect="write", arguments=Intent),
        Capability(name="cronjob", effect="write", arguments=Intent),
        Capability(name="send_message", effect="write", arguments=Intent),
        Capability(name="think", effect="think", arguments=Intent),
    )
}
