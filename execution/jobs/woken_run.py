"""Follows a run that called the model after its opening: serves what was saved, and judges a control."""

from collections.abc import Mapping

from ...planner.capabilities.tool_names import KNOWN_READS
from ...planner.intent.shell import conduct
from ..hermes.cron import is_silence
from .records import JobChange, LastOpening, OpeningCall, SavedResult

# These bring the model no news, and change nothing outside the conversation.
INERT = frozenset({"todo", "todo_list", "skills_list"})


def may_write(tool: str, arguments: Mapping[str, object]) -> bool:
    if tool == "terminal":
        return conduct(str(arguments.get("command", ""))).effect != "read"
    return tool not in KNOWN_READS | INERT


class WokenRun:
    def __init__(self, opening: LastOpening, quiet: JobChange | None) -> None:
        self.opening, self._quiet = opening, quiet
        self._saved = list(opening.results)
        self._served: list[OpeningCall] = []
        self._has_written = self._has_read_on = False

    def saved_for(self, tool: str, arguments: Mapping[str, object]) -> SavedResult | None:
        """Each result is served once. A model that asks again, or after it has changed something, wants news."""
        call = OpeningCall.of(tool, arguments)
        saved = next((saved for saved in self._saved if saved.call == call), None)
        if saved:
            self._saved.remove(saved)
            self._served += filter(None, (saved.call, saved.change_of_directory))
        return saved

    def saw(self, tool: str, arguments: Mapping[str, object]) -> None:
        call = OpeningCall.of(tool, arguments)
        if call and call in self._served:
            self._served.remove(call)
        elif may_write(tool, arguments):
            self._has_written, self._saved = True, []
        elif tool not in INERT and not (call and self._quiet and call.skill in self._quiet.skills):
            self._has_read_on = True

    def objection(self, answer: str) -> str | None:
        """Why, as a control, it shows that such runs must not be skipped."""
        if self._has_written:
            return "a control run changed something, or tried to"
        return None if is_silence(answer) else "a control run had something to say"

    @property
    def confirms(self) -> bool:
        """A control that read on proves nothing, and the next quiet run is a control again."""
        return not self._has_read_on
