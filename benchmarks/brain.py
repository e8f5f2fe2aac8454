"""Indexing, searching and recall on generated vaults, beside ripgrep and plain FTS5. Arguments are vault sizes."""

import json
import os
import re
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from hermes_planner.execution.notes import lookup
from hermes_planner.execution.notes.location import locate
from hermes_planner.execution.notes.vault import Vault
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.planner.errors import PlannerError
from hermes_planner.policy.settings.notes import BrainSettings

from .brain_questions import QUESTIONS
from .brain_vault import generate
from .timing import run_command

TOP = 3


def measure(sizes: Sequence[int] = (10_000, 100_000)) -> dict[str, Any]:
    if not shutil.which("rg"):
        raise PlannerError("this benchmark compares with ripgrep; install it")
    results = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            results[str(size)] = _measure(Path(folder), size)
    return results


def _measure(folder: Path, size: int) -> dict[str, Any]:
    home, root = folder / "home", folder / "my vault"
    vault_bytes = generate(root, size)
    data_folder(home).mkdir(parents=True)
    (data_folder(home) / "config.toml").write_text(f"[brain]\nvault = {json.dumps(str(root))}\n")
    vault = locate(home, BrainSettings(vault=str(root)))
    first, unchanged = run_command(home, "brain", "index"), run_command(home, "brain", "index", times=3)

    ours, ripgrep = [], []
    for _, question, _, _ in QUESTIONS:
        # ripgrep has the lighter job: to list the files that hold the question's longest word.
        grep = ["rg", "--no-config", "-l", "-i", "-F", "-e", max(question.split(), key=len), str(root)]
        _search(vault, question)
        ours.append(_timed(partial(_search, vault, question)))
        ripgrep.append(_timed(partial(subprocess.run, grep, stdout=subprocess.DEVNULL)))
    with closing(_plain_index(root)) as plain:
        recall = {"ours": _recall(partial(_search, vault)), "plain_fts5": _recall(partial(_plain_search, plain))}
    search_ms, ripgrep_ms = _median_ms(ours), _median_ms(ripgrep)
    return {
        "vault_mb": round(vault_bytes / 1e6, 1),
        "index_mb": round(os.path.getsize(vault.index_file) / 1e6, 1),
        "index": first.times,
        "unchanged": unchanged.times,
        "search_ms": search_ms,
        "ripgrep_ms": ripgrep_ms,
        "times_faster": round(ripgrep_ms["wall"] / search_ms["wall"], 1),
        "questions": dict(Counter(kind for kind, *_ in QUESTIONS)),
        "found_in_top_three": recall,
        "load_average": round(os.getloadavg()[0], 1),
    }


def _timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU with children's included, which a busy machine disturbs less."""

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = clocks()
    work()
    after = clocks()
    return after[0] - before[0], after[1] - before[1]


def _median_ms(runs: Sequence[tuple[float, float]]) -> dict[str, float]:
    wall, cpu = (round(statistics.median(times) * 1000, 2) for times in zip(*runs, strict=True))
    return {"wall": wall, "cpu": cpu}


def _search(vault: Vault, question: str) -> list[str]:
    """All that the worker does: it opens the index, ranks, reads the best notes again and picks their passages."""
    return [hit["path"] for hit in lookup.search(vault, {"query": question, "limit": TOP}, lambda: False)]


def _plain_index(root: Path) -> sqlite3.Connection:
    """FTS5 as it comes: the default tokenizer over each file's name and text."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE plain USING fts5(path UNINDEXED, text)")
    rows = ((str(file.relative_to(root)), f"{file.stem}\n{file.read_text('utf-8')}") for file in root.rglob("*.md"))
    db.executemany("INSERT INTO plain VALUES (?, ?)", rows)
    return db


def _plain_search(db: sqlite3.Connection, question: str) -> list[str]:
    match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
    return [path for (path,) in db.execute("SELECT path FROM plain(?) ORDER BY rank LIMIT ?", [match, TOP])]


def _recall(search: Callable[[str], list[str]]) -> dict[str, int]:
    found: Counter[str] = Counter()
    for kind, question, name, _ in QUESTIONS:
        found[kind] += f"Kept/{name}.md" in search(question)
    return {"all": found.total(), **found}


if __name__ == "__main__":
    print(json.dumps(measure(list(map(int, sys.argv[1:]))) if sys.argv[1:] else measure(), indent=2))
