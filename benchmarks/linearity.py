"""Fuzzes the request parser and the redactor for time that grows faster than their input."""

import json
import random
import sys
from collections.abc import Callable
from typing import Any

from hermes_planner.execution.hermes.own_words import own_words
from hermes_planner.execution.plugins.languages import rule_strategy
from hermes_planner.execution.turn.briefing import OPENING, locate
from hermes_planner.planner.evidence import Entry, Evidence, Fact
from hermes_planner.planner.language.mentions import path_candidates
from hermes_planner.planner.request import MAX_REQUEST_CHARS, Request
from hermes_planner.policy.secrets.redaction import redact

from .timing import timed

PIECES = [
    *" \n\t.,:;/\\-_=~*\"'`()[]{}<>|@#?!0aA을文я",
    *["read ", "find ", "then ", "and ", "don't ", "it ", "a.md", "../", "files ", "파일", "```", "[[", "http://"],
    *["token", "KEY", "Bearer ", "eyJ", "-----BEGIN PRIVATE KEY-----", 'File "', "@file:", "[Replying to", OPENING],
    *["my notes ", "yesterday's note ", "boiler ", "어제 노트 ", "git ", "run ", "가 ", "a_b ", "the budget "],
]
GROWTH = 10
_EVIDENCE = Evidence(
    entries=tuple(Entry(path=path, kind="file", size=9) for path in ("a.md", "budget.md")),
    facts=(Fact(kind="today", text="2026-03-11", source="notes"), Fact(kind="note", text="boiler", source="notes")),
    complete=True,
)


def plan_of(text: str) -> object:
    path_candidates(text)
    return rule_strategy()(Request(text=text, cwd="/work", home="/home/user"), _EVIDENCE)


SUBJECTS: dict[str, Callable[[str], object]] = {
    "parser": plan_of,
    "redactor": redact,
    "wrappers": lambda text: locate(own_words(text)),
}


def measure(patterns: int = 300, seed: int = 1) -> dict[str, Any]:
    """Each pattern is repeated to a tenth of the request limit, and to the limit. Linear time grows tenfold."""
    dice = random.Random(seed)
    motifs = [*PIECES, *("".join(dice.choices(PIECES, k=dice.randint(2, 5))) for _ in range(patterns))]
    result = {}
    for name, subject in SUBJECTS.items():
        rows = []
        for motif in motifs:
            text = (motif * MAX_REQUEST_CHARS)[:MAX_REQUEST_CHARS]
            short, long = (min(timed(subject, t) for _ in range(2)) for t in (text[: len(text) // GROWTH], text))
            # Below a few milliseconds, the ratio is noise.
            rows.append((round(long * 1000, 1), round(long / short, 1) if long > 0.005 else 0, motif))
        slowest, steepest = max(rows), max(rows, key=lambda row: row[1])
        result[name] = {"patterns": len(rows), "slowest_ms": slowest[::2], "steepest_growth": steepest[1:]}
    return result


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
