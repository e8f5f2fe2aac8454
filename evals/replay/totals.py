"""Adds up the scores of many turns in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from ...execution.receipts.receipt import RecordedCall, Scores
from ...execution.receipts.summaries import subject
from ...execution.turn.planned import PlannedTurn
from ...policy.authority.scope import shown
from ...policy.secrets.redaction import redact, redact_values
from ..report.openings import commonest_first
from .history import PastTurn

MAX_DISTINCT = 4_000
SHOWN = 10


class Commonest:
    """Past `MAX_DISTINCT` keys it forgets the rarest half, so a count is then a lower bound."""

    def __init__(self, *fields: str) -> None:
        self._fields = fields
        self._counts: Counter[tuple[str, ...]] = Counter()

    def add(self, *key: str) -> None:
        self._counts[key] += 1
        if len(self._counts) > MAX_DISTINCT:
            self._counts = Counter(dict(self._counts.most_common(MAX_DISTINCT // 2)))

    def as_json(self) -> list[dict[str, Any]]:
        ranked = sorted(self._counts.items(), key=lambda item: (-item[1], item[0]))[:SHOWN]
        return [{**dict(zip(self._fields, map(redact, key), strict=True)), "count": count} for key, count in ranked]


class Totals:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.failures = Commonest("reason")
        self._capabilities: dict[str, Counter[str]] = defaultdict(Counter)
        self._opened: Counter[str] = Counter()
        self._covered: Counter[str] = Counter()
        self._missed = Commonest("capability", "subject")
        self._unused = Commonest("capability", "rule")

    def add(self, turn: PastTurn, outcome: PlannedTurn, scores: Scores) -> None:
        self.counts.update(
            turns=1,
            briefed_turns=int(bool(turn.briefed)),
            model_calls=turn.model_calls,
            avoidable_calls=scores.avoidable_calls,
        )
        for name, tally in scores.capabilities.items():
            self._capabilities[name].update(vars(tally))
        self._opened.update(scores.opening.keys())
        self._covered.update(kind for kind, is_covered in scores.opening.items() if is_covered)
        for call in scores.missed:
            self._missed.add(call.tool, _subject(call, outcome.situation.request.cwd))
        for task in outcome.plan.tasks:
            if task.id in scores.unused:
                self._unused.add(task.capability, task.reason)

    def as_json(self) -> dict[str, Any]:
        names = ("sessions", "turns", "briefed_turns", "model_calls", "avoidable_calls")
        return {
            **{name: self.counts[name] for name in names},
            **_rated(sum(self._capabilities.values(), Counter())),
            "capabilities": {name: _rated(tally) for name, tally in sorted(self._capabilities.items())},
            "openings": [kind.model_dump() for kind in commonest_first(self._opened, self._covered)],
            "missed": self._missed.as_json(),
            "unused": self._unused.as_json(),
            "failures": self.failures.as_json(),
        }


def _rated(tally: Mapping[str, int]) -> dict[str, Any]:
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
