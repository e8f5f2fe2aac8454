"""How a write is judged for the person who decides on it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal

from pydantic import Field

from ...planner.calls import Call
from ...planner.capabilities.tool_names import capability_of
from ...planner.records import Record

FILE_TOOLS = ("write_file", "patch")
WriteRisk = Literal["change", "destructive", "sensitive", "code", "outward", "unknown"]

_RISKS: Mapping[WriteRisk, str] = {
    "change": "write_file patch memory project_create project_switch close_terminal",
    "code": "terminal execute_code process cronjob skill_manage computer_use",
    "outward": """
        send_message discord discord_admin ha_call_service image_generate video_generate text_to_speech
        browser_navigate browser_click browser_type browser_scroll browser_back browser_press browser_console
        browser_cdp browser_dialog
    """,
}


class WriteSettings(Record):
    """The `[writes]` settings."""

    expiry_minutes: float = Field(default=1_440, gt=0, le=43_200, strict=True)
    """How long a held action, and then its grant, stays good."""
    trust_approvals: int = Field(default=5, ge=1, strict=True, alias="lane_approvals")
    """The approvals that a path needs before it can be trusted. Release 0.1.0's config.toml has the other name."""
    go_on: bool = Field(default=True, strict=True)
    """Whether an idle conversation takes a turn by itself once one of its held calls is decided."""
    undo_days: int = Field(default=14, ge=1, le=90, strict=True)
    max_saved_mb: int = Field(default=2_048, ge=1, strict=True)
    """The undo store's ceiling. A workspace is approved only while the store has room for all of it."""

    @property
    def expiry_s(self) -> float:
        return 60 * self.expiry_minutes


def usual_risk(tool: str) -> WriteRisk:
    """A tool's risk, by its name alone. Its arguments can make a call worse."""
    return next((risk for risk, tools in _RISKS.items() if capability_of(tool) in tools.split()), "unknown")


def planned_writes(plan: Iterable[Call]) -> list[str]:
    """The edits and commands that a plan names, in a few words each."""
    writes = (task for task in plan if task.tool in (*FILE_TOOLS, "terminal"))
    named = ((task.tool, task.arguments.get("path") or task.arguments.get("goal")) for task in writes)
    return [what if tool == "terminal" else f"edit {what}" for tool, what in named if isinstance(what, str)]


def foresaw(plan: Sequence[Call], call: Call, files: Collection[str], resolve: Callable[[str], str]) -> bool:
    """Whether a plan names each file of an edit, or spells out a command. An open task vouches for nothing."""

    def planned(tools: Collection[str], argument: str) -> list[str]:
        given = (task.arguments.get(argument) for task in plan if task.tool in tools)
        return [value for value in given if isinstance(value, str)]

    if call.command:
        return call.command.strip() in (goal.strip() for goal in planned([call.tool], "goal"))
    return bool(files) and set(files) <= set(map(resolve, planned(FILE_TOOLS, "path")))
