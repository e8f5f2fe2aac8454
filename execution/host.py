"""What the layer must know about the agent that it serves."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from ..planner.calls import Call
from ..planner.capabilities.tool_names import names_of


@dataclass(frozen=True, kw_only=True)
class Host:
    """The defaults suit an agent whose tools have no rules of their own."""

    cwd: str = "."
    tilde: str = field(default_factory=lambda: os.path.expanduser("~"))
    """What `~` means to the agent's tools."""
    tools: frozenset[str] | None = None
    """The session's tools. None means that it may read whatever the layer may."""
    withheld: str | None = None
    """Why this turn must get no briefing."""
    briefing_limit: int = 10_000
    timezone: str = ""
    """The IANA name of the zone in which the agent takes "today". Empty means the machine's."""
    install_trees: tuple[str, ...] = ()
    refusal: Callable[[str], str | None] = lambda path: None
    """Why the agent's own tools would not read a path."""
    redact: Callable[[str], str] = lambda text: text
    """The masking that the agent's own tools apply to file text. Text that it changes is not briefed."""
    guard: Callable[[Call], str | None] | None = None
    """Why the agent's guards would stop a call or change its result. With no result, only the call is in question."""
    skill_folders: tuple[str, ...] = ()
    """Beside `skills` in Hermes's home."""
    disabled_skills: frozenset[str] = frozenset()
    loaded_skills: frozenset[str] = frozenset()
    """Those that this very message or the system prompt holds."""
    own_words: Callable[[str], str] = lambda message: message
    """From a user message to the part that the user wrote."""

    def name_of(self, tool: str) -> str | None:
        """What the session calls a tool that later releases renamed. None if it lacks the tool."""
        return next((name for name in names_of(tool) if self.tools is None or name in self.tools), None)
