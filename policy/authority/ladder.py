"""The ladder: the rungs that say how far each capability is trusted, and the names that stand on them.

A read that nobody asked for has a name of its own, so that its misses cost only itself. So has a read in other traffic
than chat, since a scheduled job says nothing about what a person wants.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from ...planner.graph import Task
from ...planner.guesses import GUESSES

Rung = Literal["shadow", "rehearse", "brief", "propose", "act", "trust"]
READ_RUNGS: tuple[Rung, ...] = ("shadow", "rehearse", "brief")
WRITE_RUNGS: tuple[Rung, ...] = ("propose", "act", "trust")
# Nothing leads from a read's rungs to a write's.
_NEIGHBOURS = (*pairwise(READ_RUNGS), *pairwise(WRITE_RUNGS))
CHAT = "chat"
UNATTENDED = ("cron", "webhook", "subagent", "curator", "tool")
# Nobody asked for these by name either, but the request pasted them or BRAIN is on, so they start at `brief`.
_EXPECTED = ("read_file:in-the-traceback", "search_notes:close-to-a-note")
UNASKED_READS = (*GUESSES, *_EXPECTED)


def read_rung(name: str, rungs: Mapping[str, Rung]) -> Rung:
    """A read's rung, by its whole name. Anything unknown, and any rung meant for writes, means `shadow`.

    A guess starts at `rehearse`. A habit starts at the top, since its capability's rung holds for it too, and so
    does a read in other traffic than chat.
    """
    is_bounded = is_unasked_read(name) or split_traffic(name)[1] != CHAT
    rung = rungs.get(name, "rehearse" if name in GUESSES else "brief" if is_bounded else "shadow")
    return rung if rung in READ_RUNGS else "shadow"


def lowest(*rungs: Rung) -> Rung:
    return min(rungs, key=READ_RUNGS.index)


def above(rung: Rung) -> Rung | None:
    return dict(_NEIGHBOURS).get(rung)


def below(rung: Rung) -> Rung | None:
    return {higher: lower for lower, higher in _NEIGHBOURS}.get(rung)


def label(rung: str) -> str:
    """A rung as people are shown it. The name `act` would suggest that a write runs."""
    return "held for approval" if rung == "act" else rung


def effective_rungs(
    starting: Mapping[str, Rung], granted: Mapping[str, Rung], recorded: Mapping[str, Rung]
) -> dict[str, Rung]:
    """The lower of what authority.toml grants and what the receipts last recorded: either narrows, both must widen."""
    views = ({**starting, **granted}, {**starting, **recorded})
    names = (name for name in {**starting, **granted, **recorded} if name in starting or not is_gone(name))
    return {name: lowest(*(read_rung(name, view) for view in views)) for name in names}


def traffic_of(platform: str) -> str:
    return platform if platform in UNATTENDED else CHAT


def in_traffic(name: str, traffic: str) -> str:
    """The name under which a read is scored there, such as `read_file@cron`. In chat it is the read's own."""
    return name if traffic == CHAT else f"{name}@{traffic}"


def split_traffic(name: str) -> tuple[str, str]:
    own, _, traffic = name.rpartition("@")
    return (own, traffic) if own and traffic in UNATTENDED else (name, CHAT)


def authority_key(task: Task) -> str:
    """The name under which a task is scored: its capability, or one such as `search_files:lay-of-the-land`."""
    name = f"{task.capability}:{task.rule_id}"
    return name if is_unasked_read(name) else task.capability


def is_unasked_read(name: str) -> bool:
    capability, _, rule = name.partition(":")
    return name in UNASKED_READS or (rule.startswith("recipe-") and capability != "session_search")


def is_gone(name: str) -> bool:
    """Whether it names a rule that an earlier release had, and this one has not."""
    return ":" in name and not is_unasked_read(split_traffic(name)[0])
