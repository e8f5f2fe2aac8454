"""The search by meaning: what it finds, how fast, and in how much memory. It downloads the default model.

Arguments are the part of the questions, `unseen` or `tuning`, and the size of the vault.
"""

import json
import os
import random
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from hermes_planner import Layer
from hermes_planner.execution.notes import lookup
from hermes_planner.execution.notes.location import locate
from hermes_planner.execution.notes.meaning.client import by_meaning
from hermes_planner.execution.notes.vault import Vault
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.policy.settings.notes import BrainSettings

from .timing import run_command, spread, timed

PARTS = tomllib.loads(Path(__file__).with_name("brain_meaning.toml").read_text("utf-8"))
TOP = 3
CHANGED = 10
# Real words, so that the model sees notes and not noise. None of them answers a question.
_FILLER = {
    "who": "Ada, Bram, Chloe, Dmitri, Esra, Farid, Greta, Hugo, Ines, Jun, Kofi, Lucia, the editor, the auditor, I, we",
    "did": "reviewed, sketched, questioned, measured, summarised, compared, photographed, presented, archived, revised",
    "what": "the survey results, a poem about rivers, the cache design, the quarterly forecast, an essay on stoicism, "
    "the bridge drawings, a map of old trade routes, the onboarding slides, the volcano samples, a lecture on optics, "
    "the warehouse layout, the logo drafts, a paper on glaciers, the museum catalogue, the parser's grammar, "
    "the election polls, a podcast on Byzantium, the telescope images, the style guide, the bird census",
    "when": "on Monday, last week, in spring, after lunch, yesterday, on 3 December, before the workshop, overnight",
    "so": "It needs more work, The numbers look odd, Nothing new there, Worth a second look, Shorter would be better",
}


def measure(part: str = "unseen", size: int = 10_000) -> dict[str, Any]:
    questions = PARTS[part]
    with tempfile.TemporaryDirectory() as folder:
        home, root, work = Path(folder, "home"), Path(folder, "my vault"), Path(folder, "work")
        for made in (data_folder(home), root, work):
            made.mkdir(parents=True)
        (data_folder(home) / "config.toml").write_text(f"[brain]\nvault = {json.dumps(str(root))}\n")
        vault = locate(home, BrainSettings(vault=str(root)))
        preparing = run_command(home, "brain", "index", "--semantic")
        _write(root, kept := {f"{path}.md": text for path, text, *_ in questions["notes"]})
        run_command(home, "brain", "index")
        with Layer(home, flags=()) as layer:
            accuracy = partial(_accuracy, questions, vault, partial(_briefed, layer, work))
            small = accuracy()
            _write(root, filler := _filler(size - len(kept)))
            first = run_command(home, "brain", "index", "--json")
            large, speed = accuracy(), _speed(vault, [asked for row in questions["notes"] for asked in row[2:]])
        edited = list(filler)[:CHANGED]
        _write(root, {path: f"{filler[path]} Checked again." for path in edited})
        for path in kept:
            (root / path).touch()
        again = run_command(home, "brain", "index", "--json")
    return {
        "part": part,
        "notes": size,
        "questions": {kind: len(rows) for kind, rows in questions.items()},
        "answering_notes_alone": small,
        "among_all_notes": large,
        "preparing": {**preparing.times, "peak_mb": preparing.peak_mb},
        "first_index": first.times,
        "after_edits": {"changed": CHANGED, "embedded": json.loads(again.output)["embedded"], **again.times},
        **speed,
        "load_average": round(os.getloadavg()[0], 1),
    }


def _filler(count: int) -> dict[str, str]:
    chance, lists = random.Random(count), {key: words.split(", ") for key, words in _FILLER.items()}
    notes = {}
    for number in range(count):
        drawn = {key: chance.choice(words) for key, words in lists.items()}
        text = "{who} {did} {what} {when}. {so}.".format(**drawn)
        notes[f"Area {number // 200}/{drawn['what'].split()[-1]} {number}.md"] = text[0].upper() + text[1:]
    return notes


def _write(root: Path, notes: Mapping[str, str]) -> None:
    for path, text in notes.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text, "utf-8")


def _search(vault: Vault, question: str, with_meaning: bool = True) -> list[str]:
    """All of a query: the model's worker embeds it and ranks the vectors, and the hits are fused, read and cut."""
    meaning = by_meaning(vault, question, "", True, 60) if with_meaning else {}
    assert meaning or not with_meaning, "the model did not answer"
    return [hit["path"] for hit in lookup.search(vault, {"query": question, "limit": TOP, **meaning}, lambda: False)]


def _briefed(layer: Layer, work: Path, request: str) -> list[str]:
    lines = layer.plan(request, cwd=work, read=True)["briefing"].splitlines()
    return [line.removeprefix("== ").partition(" > ")[0] for line in lines if line.startswith("== ")]


def _accuracy(questions: Mapping[str, Any], vault: Vault, briefed: Callable[[str], list[str]]) -> dict[str, Any]:
    def right(find: Callable[[str], list[str]]) -> dict[str, int]:
        return {
            "literal": sum(f"{row[0]}.md" in find(row[2]) for row in questions["notes"]),
            "other": sum(f"{row[0]}.md" in find(row[3]) for row in questions["notes"]),
            "unanswerable": sum(not find(asked) for asked in questions["unanswerable"]),
        }

    return {
        "words_alone": right(partial(_search, vault, with_meaning=False)),
        "search": right(partial(_search, vault)),
        "unasked_turn": right(briefed) | {"general": sum(not briefed(asked) for asked in questions["general"])},
    }


def _speed(vault: Vault, questions: list[str]) -> dict[str, Any]:
    """There are more questions than the worker remembers, so each is embedded anew."""
    (worker,) = (child for child in psutil.Process().children() if "meaning.worker" in "".join(child.cmdline()))

    def cpu_seconds() -> float:
        return time.process_time() + sum(worker.cpu_times()[:2])

    before, seconds = cpu_seconds(), [timed(_search, vault, question) for question in questions * 3]
    cpu_ms = round((cpu_seconds() - before) / len(seconds) * 1000, 1)
    status = dict(line.split(":", 1) for line in Path(f"/proc/{worker.pid}/status").read_text().splitlines())
    peak, addresses = (int(status[key].split()[0]) >> 10 for key in ("VmHWM", "VmPeak"))
    return {"query": {**spread(seconds), "mean_cpu_ms": cpu_ms}, "worker_mb": {"peak": peak, "addresses": addresses}}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else measure(), indent=2))
