"""What is in force now, for `status`, `doctor` and `/planner`: the health of each part, and a headline."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ...execution.health import Health
from ...execution.installed.installation import missing_dependencies
from ...planner.errors import PlannerError
from ...policy.settings.flags import Flags

if TYPE_CHECKING:
    from ...execution.receipts.receipt import RecordedTurn
    from ...policy.settings.config import Settings


@dataclass
class Status:
    """What the checks have found. A field stays empty if what it comes from cannot be read."""

    home: Path
    cwd: str
    thorough: bool
    """For `doctor`, which may take seconds."""
    flags: Flags = field(default_factory=lambda: Flags(os.environ))
    parts: dict[str, Health] = field(default_factory=dict)
    turns: "list[RecordedTurn] | None" = None
    """The recent ones, newest first."""
    settings: "Settings | None" = None
    enabled: bool = False
    paused: bool = False
    rungs: dict[str, str] = field(default_factory=dict)

    @property
    def problems(self) -> list[str]:
        return [problem for part in self.parts.values() for problem in part.problems]

    @property
    def live(self) -> "RecordedTurn | None":
        return self.turns[0] if self.turns else None

    @property
    def recent_turns(self) -> Counter[str]:
        return Counter(turn.decision for turn in self.turns or ())

    @property
    def reads_are_on(self) -> bool:
        """Whether READ is on here or, with no flag here, in the newest turn. A service may have flags of its own."""
        return "READ" in (self.flags.in_force() or (self.live.flags if self.live else ()))

    @property
    def flags_on(self) -> set[str]:
        """The flags that are on here or in the newest live turn."""
        return {*self.flags.in_force(), *(self.live.flags if self.live else ()), *["WRITE"] * self.flags.gates_all}


def gather(home: Path, cwd: str, thorough: bool = False) -> Status:
    """Runs every check. One that fails hides no other."""
    status = Status(home, cwd, thorough)
    if remedy := missing_dependencies():
        status.parts["dependencies"] = Health("missing", [remedy])
        return status
    from .checks import CHECKS  # They need the dependencies.

    for name, check in CHECKS.items():
        try:
            if health := check(status):
                status.parts[name] = health
        except Exception as error:
            cause = str(error) if isinstance(error, PlannerError) else f"cannot check {name}: {error}"
            status.parts[name] = Health("unknown", [cause])
    return status


def headline(status: Status) -> list[str]:
    """Whether the layer is on, and what became of the last turn that a person typed."""
    if "dependencies" in status.parts:
        return ["The planner is off: it lacks dependencies."]
    from ...policy.settings.config import NEVER_OFFERED

    platforms = status.settings.platforms if status.settings else ()
    typed = (turn for turn in status.turns or () if turn.platform not in NEVER_OFFERED and turn.asked)
    # A job is never briefed, and the line on jobs tells of its routine.
    turn = next(typed, status.live if status.live and status.live.platform != "cron" else None)
    lines = [_state(status, ", ".join(platforms) or "no platform")]
    return [*lines, _last_turn(status, turn, (*platforms, *NEVER_OFFERED))] if turn else lines


def _state(status: Status, platforms: str) -> str:
    if not status.enabled:
        return "The planner is off: Hermes does not load it. `hermes-planner setup` turns it on."
    if not (status.flags.in_force() or status.live):
        return "The planner is off: no flag is set. `hermes planner setup` turns it on."
    if not status.flags.in_force():
        return "No flag is set in .env or this shell, so the planner is off unless Hermes's service sets them."
    if not status.reads_are_on:
        return "The planner is on in shadow: it records each turn and changes none. `setup --read` turns reads on."
    if status.paused:
        return "The planner is paused: it records each turn and reads nothing. `resume` ends that."
    in_the_way = ("config", "confinement", "authority", "features")
    if any(part.problems for name, part in status.parts.items() if name in in_the_way):
        return "The planner is on, but something is in its way: see the lines marked ! below."
    waiting = "" if status.live else " No turn has come yet; restart a Hermes that was already running."
    return f"The planner is on, and reads ahead for turns from {platforms}.{waiting}"


def _last_turn(status: Status, turn: "RecordedTurn", known_platforms: tuple[str, ...]) -> str:
    from ...execution.turn.holdout import HELD_OUT

    which = f"Your last turn ({turn.platform}, {turn.time[:16].replace('T', ' ')} UTC)"
    if turn.decision == "brief":
        return f"{which} was briefed. `receipts show` has the details."
    if turn.decision == "fallback":
        why = f"the layer failed, and Hermes went on without it ({turn.reason})"
    elif "READ" not in turn.flags:
        why = "reads were off" + ("; restart Hermes if you have not since" if status.flags.on("READ") else "")
    elif turn.platform not in known_platforms:
        why = f"{turn.platform} is not turned on; `setup --platform {turn.platform}` does that"
    elif turn.reason == HELD_OUT:
        why = "it was one of the few that are held out, to measure what briefings save"
    else:
        why = turn.reason.replace("the plan has nothing to read", "it asked for nothing that could be read ahead")
    return f"{which} got nothing from it: {why}."
