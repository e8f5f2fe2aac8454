"""Plans each past turn and scores it as a shadow turn's receipt would. It reads no file and records nothing."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...execution.host import Host
from ...execution.receipts.entry import SCHEMA
from ...execution.sandbox.confine import confinement_obstacle
from .briefings import Briefings
from .history import History, is_no_job
from .learning import Learning
from .planning import PastPlanner, scored
from .totals import Totals

CAVEAT = "Today's files stand in for those of the time, so every figure is an estimate."
SKIPPED = ("damaged_rows", "subagent_sessions", "unanswered_turns", "copied_turns", "folder_gone_turns", "failed_turns")


def replay(
    history: History, home: Path, host: Host, cwd: str | None = None, on_turn: Callable[[], object] = lambda: None
) -> dict[str, Any]:
    """What `replay --json` prints. `cwd` stands in where a session's directory was not recorded or is gone."""
    planner = PastPlanner(home, host, cwd)
    totals, briefings, authority, session = Totals(), Briefings(planner), planner.authority, None
    placed = (replace(turn, cwd=planner.folder_of(turn)) for turn in History(history.path).of(is_no_job))
    learning = Learning(
        (turn for turn in placed if turn.cwd), replace(planner.host, tilde=os.path.realpath(host.tilde))
    )
    for turn, outcome in planner.plans(history):
        on_turn()
        if outcome is None:
            history.skipped["folder_gone_turns"] += 1
            continue
        totals.counts["sessions"] += turn.session != session
        session = turn.session
        try:
            if isinstance(outcome, Exception):
                raise outcome
            scores = scored(turn, outcome)
            totals.add(turn, outcome, scores)
            briefings.add(turn, outcome, scores)
            learning.add(turn, outcome, scores, authority.halt)
        except Exception as error:  # A live turn would have gone on without the layer.
            history.skipped["failed_turns"] += 1
            totals.failures.add(f"{type(error).__name__}: {error}"[:200])
    caveats = [CAVEAT, *([f"No call counts as saved, because {authority.problem}"] if authority.problem else [])]
    if problem := confinement_obstacle(planner.settings.allow_unconfined_reads):
        caveats.append(f"No call counts as saved, because reads cannot be confined here: {problem}.")
    skipped = {name: history.skipped[name] for name in SKIPPED}
    figures = totals.as_json() | {"briefed_reads": briefings.briefed, "unused_reads": briefings.unused}
    figures |= {"learning": learning.figures().model_dump(), "skipped": skipped, "damage": history.damage}
    return {"schema": SCHEMA, "caveats": caveats, **figures}
