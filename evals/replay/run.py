"""Replays a history: scores each past turn as a shadow turn's receipt would, and adds up the scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...execution.history.export import Source
from ...execution.history.turns import History
from ...execution.host import Host
from ...execution.receipts.entry import SCHEMA
from ...execution.receipts.receipt import RecordedCall
from ...execution.receipts.summaries import subject
from ...execution.routines.jobs import Jobs
from ...execution.sandbox.confine import confinement_obstacle
from ...policy.authority.scope import shown
from ...policy.secrets.redaction import redact, redact_values
from ..report.turns import commonest_first
from .briefings import Briefings
from .learning import Learning
from .planning import PastPlanner

CAVEAT = "Today's files stand in for those of the time, so every figure is an estimate."
SKIPPED = {
    "damaged_rows": "damaged rows",
    "subagent_sessions": "sessions of subagents",
    "unanswered_turns": "turns that got no answer",
    "copied_turns": "turns that compression or branching stored twice",
    "folder_gone_turns": "turns whose directory is gone (--cwd names a stand-in)",
    "failed_turns": "turns that the layer could not plan",
}
MAX_DISTINCT = 4_000
SHOWN = 10


class Commonest:
    """Counts keys in bounded memory. Past `MAX_DISTINCT` it forgets the rarest half, so a count is a lower bound."""

    def __init__(self, *fields: str) -> None:
        self._fields = fields
        self._counts: Counter[tuple[str, ...]] = Counter()

    def add(self, *key: str) -> None:
        self._counts[key] += 1
        if len(self._counts) > MAX_DISTINCT:
            self._counts = Counter(dict(self._counts.most_common(MAX_DISTINCT // 2)))

    def as_json(self) -> list[dict[str, str | int]]:
        ranked = sorted(self._counts.items(), key=lambda item: (-item[1], item[0]))[:SHOWN]
        return [{**dict(zip(self._fields, map(redact, key), strict=True)), "count": count} for key, count in ranked]


def replay(
    source: Source, home: Path, host: Host, cwd: str | None = None, on_turn: Callable[[], object] = lambda: None
) -> dict[str, Any]:
    """What `replay --json` prints. `cwd` stands in where a session's directory was not recorded or is gone."""
    planner, history = PastPlanner(home, host, cwd), History(source)
    typed = (replace(turn, cwd=planner.folder_of(turn)) for turn in History(source).turns(Jobs(home).is_no_run))
    briefings, learning = Briefings(planner), Learning((turn for turn in typed if turn.cwd), planner)
    counts = Counter(dict.fromkeys(("sessions", "turns", "briefed_turns", "model_calls", "avoidable_calls"), 0))
    capabilities: dict[str, Counter[str]] = defaultdict(Counter)
    first_reads, covered, session = Counter[str](), Counter[str](), None
    missed, unused, failures = Commonest("capability", "subject"), Commonest("capability", "rule"), Commonest("reason")

    def on_skip(error: Exception | None) -> None:
        history.skipped["failed_turns" if error else "folder_gone_turns"] += 1
        if error:
            failures.add(f"{type(error).__name__}: {error}"[:200])

    for turn in planner.replay(history.turns(), on_skip):
        on_turn()
        past, scores = turn.past, turn.scores
        counts.update(sessions=int(past.session != session), turns=1, briefed_turns=int(bool(past.briefed)))
        counts.update(model_calls=past.model_calls, avoidable_calls=scores.avoidable_calls)
        session = past.session
        for name, tally in scores.capabilities.items():
            capabilities[name].update(vars(tally))
        first_reads.update(scores.first_reads.keys())
        covered.update(kind for kind, is_covered in scores.first_reads.items() if is_covered)
        for call in scores.missed:
            missed.add(call.tool, _subject(call, turn.planned.situation.request.cwd))
        for task in (task for task in turn.planned.plan.tasks if task.id in scores.unused):
            unused.add(task.capability, task.reason)
        briefings.add(turn)
        learning.add(turn)
    unconfined = confinement_obstacle(planner.settings.allow_unconfined_reads)
    problems = filter(None, [planner.authority.problem, unconfined and f"reads cannot be confined here: {unconfined}."])
    return {
        "schema": SCHEMA,
        "caveats": [CAVEAT, *(f"No call counts as saved, because {problem}" for problem in problems)],
        **counts,
        **_rated(sum(capabilities.values(), Counter())),
        "capabilities": {name: _rated(tally) for name, tally in sorted(capabilities.items())},
        "openings": commonest_first(first_reads, covered),
        "missed": missed.as_json(),
        "unused": unused.as_json(),
        "failures": failures.as_json(),
        "briefed_reads": briefings.briefed,
        "unused_reads": briefings.unused,
        "learning": learning.figures(),
        "skipped": {name: history.skipped[name] for name in SKIPPED},
        "damage": history.damage,
    }


def _rated(tally: Mapping[str, int]) -> dict[str, float | None]:
    return {
        **{name: tally[name] for name in ("planned", "confirmed", "actual", "foreseen")},
        "precision": round(tally["confirmed"] / tally["planned"], 3) if tally["planned"] else None,
        "recall": round(tally["foreseen"] / tally["actual"], 3) if tally["actual"] else None,
    }


def _subject(call: RecordedCall, cwd: str) -> str:
    path = call.arguments.get("path")
    relative = {"path": shown(path, cwd).removeprefix("./")} if isinstance(path, str) else {}
    # Masked first, since a secret that the cut has halved cannot be recognised.
    return subject(redact_values(call.arguments | relative))
