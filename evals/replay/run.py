"""Plans each past turn and scores it as a shadow turn's receipt would. It reads no file and records nothing."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...execution.evidence.history import Conversation
from ...execution.host import Host
from ...execution.receipts.entry import SCHEMA
from ...execution.receipts.receipt import Scores
from ...execution.sandbox.confine import confinement_obstacle
from ...execution.storage.home import data_folder
from ...execution.storage.recent import Recent
from ...execution.storage.toml_files import load_settings
from ...execution.turn.incoming import Incoming
from ...execution.turn.pipeline import Pipeline
from ...execution.turn.planned import PlannedTurn
from .history import History, PastTurn
from .learning import Learning
from .totals import Totals

MAX_LOOKS_KEPT = 4_000
_FILE_TOOLS = ("read_file", "search_files")
CAVEAT = "Today's files stand in for those of the time, so every figure is an estimate."
SKIPPED = ("damaged_rows", "subagent_sessions", "unanswered_turns", "copied_turns", "folder_gone_turns", "failed_turns")


def replay(
    history: History, home: Path, host: Host, cwd: str | None = None, on_turn: Callable[[], object] = lambda: None
) -> dict[str, Any]:
    """What `replay --json` prints. `cwd` stands in where a session's directory was not recorded or is gone."""
    settings = load_settings(data_folder(home)).unhurried()
    pipeline, totals, conversation, session = Pipeline(home), Totals(), Conversation(), None
    in_force, snapshot = pipeline.authority(), Recent[Any](MAX_LOOKS_KEPT)
    # What a briefing would have saved is still worth knowing while the layer is paused.
    authority = replace(in_force, paused=False)
    host = replace(host, refusal=lru_cache(maxsize=4096)(host.refusal))
    placed = (replace(turn, cwd=_folder_of(turn, cwd, host)) for turn in History(history.path))
    learning = Learning((turn for turn in placed if turn.cwd), replace(host, tilde=os.path.realpath(host.tilde)))
    for turn in history:
        on_turn()
        if not (folder := _folder_of(turn, cwd, host)):
            history.skipped["folder_gone_turns"] += 1
            continue
        if turn.starts_afresh or turn.session != session:
            conversation = Conversation()
        totals.counts["sessions"] += turn.session != session
        session = turn.session
        try:
            incoming = Incoming(turn.request, folder, turn.session, conversation, snapshot=snapshot)
            outcome = pipeline.plan(incoming, host, settings, authority)
            scores = _scored(turn, outcome)
            totals.add(turn, outcome, scores)
            learning.add(turn, outcome, scores, _scored, authority.halt)
        except Exception as error:  # A live turn would have gone on without the layer.
            history.skipped["failed_turns"] += 1
            totals.failures.add(f"{type(error).__name__}: {error}"[:200])
        conversation.add_request(turn.request, turn.briefed)
        conversation.add_holdings(turn.holdings)
    caveats = [CAVEAT, *([f"No call counts as saved, because {in_force.problem}"] if in_force.problem else [])]
    if problem := confinement_obstacle(settings.allow_unconfined_reads):
        caveats.append(f"No call counts as saved, because reads cannot be confined here: {problem}.")
    skipped = {name: history.skipped[name] for name in SKIPPED}
    figures = totals.as_json() | {"learning": learning.figures().model_dump()}
    return {"schema": SCHEMA, "caveats": caveats, **figures, "skipped": skipped, "damage": history.damage}


def _folder_of(turn: PastTurn, stand_in: str | None, host: Host) -> str | None:
    if not turn.cwd:
        return stand_in or host.tilde
    return turn.cwd if os.path.isdir(turn.cwd) else stand_in


def _scored(turn: PastTurn, outcome: PlannedTurn) -> Scores:
    return outcome.score(turn.calls, _briefed_then(turn, outcome))


def _briefed_then(turn: PastTurn, outcome: PlannedTurn) -> list[str]:
    """The tasks whose results the model had been handed, and so had no cause to ask for."""

    def key(capability: str, arguments: Mapping[str, object]) -> tuple[object, ...]:
        path = os.path.normpath(outcome.situation.absolute(str(arguments.get("path") or ".")))
        return capability, path, *(str(arguments.get(name)) for name in ("name", "part", "view", "job_id"))

    # A log's end, or a list of processes, is never whole and is all the same what was asked for.
    given = {
        key(item.capability, item.arguments)
        for item in turn.briefed
        if item.whole or item.capability not in _FILE_TOOLS
    }
    return [task.id for task in outcome.plan.tasks if given and key(task.capability, task.arguments) in given]
