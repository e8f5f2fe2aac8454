"""Takes the write gate's place where that cannot work: reads pass, and every write is refused with the cause."""

import json
from collections.abc import Callable
from typing import Any

from ....planner.capabilities.tool_names import needs_no_approval, option_in_read


class ClosedGate:
    def __init__(self, order: str | None, cause: str) -> None:
        self._order, self._cause = order, cause

    def register(self, ctx: Any) -> None:
        ctx.register_hook("pre_tool_call", self.pre_tool_call)
        ctx.register_middleware("tool_execution", self.tool_execution)

    def pre_tool_call(self, tool_name: str = "", args: Any = None, **_: Any) -> dict[str, str] | None:
        # Viewing a skill can run the commands in it.
        if needs_no_approval(tool_name, args) and tool_name != "skill_view" and not option_in_read(tool_name, args):
            return None
        return {"action": "block", "message": f"HELD, NOT RUN: {self._cause}. Do not retry it. Tell the user."}

    def tool_execution(self, next_call: Callable[[Any], Any], tool_name: str = "", args: Any = None, **_: Any) -> Any:
        block = self.pre_tool_call(tool_name, args)
        return json.dumps({"error": block["message"]}) if block else next_call(args)

    def condition(self) -> str:
        return json.dumps({"order": self._order, "problem": self._cause})
