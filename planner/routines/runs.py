"""A run of a scheduled job, past or in progress, as a routine sees it."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from ..calls import Call
from .results import Output, Result, digest, read_result
from .timestamps import Period
from .wording import Place, meaning_of

STEP_ID = "planner-step-"
"""How the id of a call starts if a routine made it, and not the model."""
MORE_TOOLS = "request_remaining_capabilities"
"""Unlike the name of any tool, since Hermes would take a near miss for that tool."""
# These bring the model no news of the world, and change nothing in it.
INERT = frozenset({"todo", "todo_list", "skills_list", "skill_view", "tool_search", "tool_describe", MORE_TOOLS})
# Whatever else a release adds is taken for instructions, and a change in those only voids the evidence.
_DATA = re.compile(
    r"^## Job notepad.*?\n\n.*?\n\n"
    r"|^## (?:Script Output$|Script Error$|Output from job |Your previous run's output$).*\n```\n\n"
    r"|\n\n## Run Context\n.*",
    re.DOTALL | re.MULTILINE,
)

Handling = Literal["", "answered", "carried"]
"""Whether a routine gave the answer, or gave the model an earlier run's results too. Neither run teaches anything."""


@dataclass(frozen=True)
class Run:
    session: str
    period: Period
    setting: str
    """A digest of the model's name and of the context files that it was given."""
    place: Place
    message: str
    added: str = ""
    """A digest of what plugins added to the first message, such as a briefing."""
    calls: tuple[Call, ...] = ()
    answer: str | None = None
    is_silent: bool = False
    handling: Handling = ""

    @property
    def instructions(self) -> str:
        return _split(self.message)[0]

    @property
    def data(self) -> str:
        """What Hermes collected for this run: a script's output, another job's, a notepad or a monitor's diff."""
        return _split(self.message)[1]

    @cached_property
    def read_instructions(self) -> Result:
        return read_result(Output(self.instructions), self.period, is_exact=True)

    @cached_property
    def read_data(self) -> Result:
        return read_result(Output(self.data), self.period)

    @cached_property
    def basis(self) -> str:
        """What all evidence rests on. A new prompt, attached skill, context file, directory or model changes it."""
        return digest(self.setting, self.place, self.read_instructions.shape)

    @cached_property
    def keys(self) -> list[str]:
        """A key for each call, in order, which is the same for every wording of it."""
        keys, place = [], self.place
        for call in self.calls:
            key, place, _ = meaning_of(call, place)
            keys.append(key)
        return keys


def is_own(call: Call) -> bool:
    return call.id.startswith(STEP_ID)


@lru_cache(maxsize=64)
def _split(message: str) -> tuple[str, str]:
    return _DATA.sub("", message), "".join(_DATA.findall(message))
