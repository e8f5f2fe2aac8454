"""The two sentences that `status` opens with: is the layer on, and what became of the last turn."""

from ...execution.turn.holdout import HELD_OUT
from ...policy.settings.config import NEVER_OFFERED
from .status import LiveTurn, Status


def headline(status: Status) -> list[str]:
    return [_state(status), *([_last_turn(status, turn)] if (turn := status.last_chat_turn) else [])]


def _state(status: Status) -> str:
    if not status.enabled:
        return "The planner is off: Hermes does not load it. `hermes-planner setup` turns it on."
    if not (status.shell_flags or status.live):
        return "The planner is off: no flag is set. `hermes planner setup` turns it on."
    if not status.shell_flags:
        return "No flag is set in .env or this shell, so the planner is off unless Hermes's service sets them."
    if not status.reads_are_on:
        return "The planner is on in shadow: it records each turn and changes none. `setup --read` turns reads on."
    if status.paused:
        return "The planner is paused: it records each turn and reads nothing. `resume` ends that."
    if status.faults.keys() & {"config", "dependencies", "confinement", "authority", "features"}:
        return "The planner is on, but something is in its way: see the lines marked ! below."
    waiting = "" if status.live else " No turn has come yet; restart a Hermes that was already running."
    return f"The planner is on, and reads ahead for turns from {', '.join(status.platforms) or 'no platform'}.{waiting}"


def _last_turn(status: Status, turn: LiveTurn) -> str:
    which = f"Your last turn ({turn.platform}, {turn.time[:16].replace('T', ' ')} UTC)"
    if turn.decision == "brief":
        return f"{which} was briefed. `receipts show` has the details."
    return f"{which} got nothing from it: {_why(status, turn)}."


def _why(status: Status, turn: LiveTurn) -> str:
    if turn.decision == "fallback":
        return f"the layer failed, and Hermes went on without it ({turn.reason})"
    if "READ" not in turn.flags:
        return "reads were off" + ("; restart Hermes if you have not since" if "READ" in status.shell_flags else "")
    if turn.platform not in (*status.platforms, *NEVER_OFFERED):
        return f"{turn.platform} is not turned on; `setup --platform {turn.platform}` does that"
    if turn.reason == HELD_OUT:
        return "it was one of the few that are held out, to measure what briefings save"
    return turn.reason.replace("the plan has nothing to read", "it asked for nothing that could be read ahead")
