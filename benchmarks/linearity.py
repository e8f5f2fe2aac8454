"""Fuzzes the request parser and the redactor for time that grows faster than their input."""

import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hermes_planner.execution.evidence.briefings import BRIEFING_START, locate
from hermes_planner.execution.evidence.languages import rule_strategy
from hermes_planner.execution.installed.own_words import own_words
from hermes_planner.execution.layer import Layer
from hermes_planner.ops.proposals.habits import store_recipe
from hermes_planner.planner.calls import Call
from hermes_planner.planner.evidence import MAX_REQUEST_CHARS, Entry, Evidence, Fact, Request
from hermes_planner.planner.language.mentions import path_candidates
from hermes_planner.planner.prefetch.recipes import Recipe
from hermes_planner.policy.secrets.redaction import redact

PIECES = [
    *" \n\t.,:;/\\-_=~*\"'`()[]{}<>|@#?!0aA을文я",
    *["read ", "find ", "then ", "and ", "don't ", "it ", "a.md", "../", "files ", "파일", "```", "[[", "http://"],
    *["token", "KEY", "Bearer ", "eyJ", 'File "', "@file:", "[Replying to", BRIEFING_START],
    *["my notes ", "yesterday's note ", "boiler ", "어제 노트 ", "git ", "run ", "가 ", "a_b ", "the budget "],
    *["read budget notes 3 then fix it. ", "summarise *.md in part1/ and ", "a_b a.md```", "check the log, ", "\n-"],
]
GROWTH = 10
FILES = 390
_WITH_A_VAULT = Evidence(
    entries=tuple(Entry(path=path, kind="file", size=9) for path in ("a.md", "budget.md")),
    facts=(Fact(kind="today", text="2026-03-11", source="notes"), Fact(kind="note", text="boiler", source="notes")),
    complete=True,
)


def plan_of(text: str) -> object:
    path_candidates(text)
    return rule_strategy()(Request(text=text, cwd="/work", home="/home/user"), _WITH_A_VAULT)


def _workspace(folder: Path) -> Path:
    """Nearly as many files as a turn looks at, with words that the pieces have."""
    for name in ("a.md", "budget.md", *(f"part{number % 20}/budget_notes_{number}.md" for number in range(FILES))):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("text")
    return folder


def _cpu_seconds(subject: Callable[[str], object], text: str) -> float:
    """The better of two runs. The second text differs, so that no cache answers for it."""
    times = []
    for variant in (text, text[:-1]):
        started = time.process_time()
        subject(variant)
        times.append(time.process_time() - started)
    return min(times)


def measure(patterns: int = 300, seed: int = 1) -> dict[str, Any]:
    """Each pattern is repeated to a tenth of the request limit, and to the limit. Linear time grows tenfold."""
    dice = random.Random(seed)
    motifs = [*PIECES, *("".join(dice.choices(PIECES, k=dice.randint(2, 5))) for _ in range(patterns))]
    with tempfile.TemporaryDirectory() as scratch, Layer(Path(scratch, "home"), flags=(), plugins=()) as layer:
        workspace = _workspace(Path(scratch, "work"))
        reads = (Call("read_file", {"path": "a.md"}),)
        store_recipe(Path(scratch, "home"), Recipe(id="r1", request="morning round", reads=reads), [])
        subjects: dict[str, Callable[[str], object]] = {
            "turn": lambda text: layer.plan(text, cwd=workspace),
            "parser": plan_of,
            "redactor": redact,
            "wrappers": lambda text: locate(own_words(text)),
        }
        return {name: _slowest(subject, motifs) for name, subject in subjects.items()}


def _slowest(subject: Callable[[str], object], motifs: list[str]) -> dict[str, Any]:
    rows = []
    for motif in motifs:
        text = (motif * MAX_REQUEST_CHARS)[:MAX_REQUEST_CHARS]
        short, long = (_cpu_seconds(subject, part) for part in (text[: len(text) // GROWTH], text))
        # Below a few milliseconds, the ratio is noise.
        rows.append((round(long * 1000, 1), round(long / short, 1) if long > 0.005 else 0, motif))
    slowest, steepest = max(rows), max(rows, key=lambda row: row[1])
    return {"patterns": len(rows), "slowest_ms": slowest[::2], "steepest_growth": steepest[1:]}


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
