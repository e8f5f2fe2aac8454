"""Fits the read-ahead weights to recordings, and measures them on scenarios that they were not fitted to."""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from hermes_planner.evals.golden.cases import load_cases
from hermes_planner.evals.golden.matching import Matching
from hermes_planner.evals.golden.runner import run_cases
from hermes_planner.evals.golden.suite import SHIPPED
from hermes_planner.execution.plugins.languages import LANGUAGES, languages
from hermes_planner.execution.turn.pipeline import Pipeline
from hermes_planner.planner.prefetch import weights as shipped
from hermes_planner.planner.prefetch.candidates import TREE
from hermes_planner.planner.prefetch.gain import probability
from hermes_planner.planner.strategy import RuleStrategy

from .recordings import Recording, judge, load, play
from .regression import Observation, fit

BINS = 5
_HEADER = '"""Written by `python -m benchmarks.read_ahead --write`. `candidates.py` says what each feature is."""\n\n'


@cache
def rule_strategy() -> RuleStrategy:
    return RuleStrategy(languages(LANGUAGES))


def observed(recording: Recording, pipeline: Pipeline) -> Iterator[Observation]:
    for exchange, outcome, _ in play(recording, rule_strategy(), pipeline, read=False):
        # The round that ends the opening counts too: its reads were wanted, though it cannot be saved.
        calls = (call for calls in exchange.rounds[: len(exchange.opening) + 1] for call in calls)
        wanted = {path if kind == "file" else TREE for call in calls for kind, path in call.wants or ()}
        for candidate in rule_strategy().candidates(outcome.situation.request, outcome.evidence):
            yield Observation(candidate.features, candidate.path in wanted)


def observed_in_golden_cases() -> Iterator[Observation]:
    """The recordings have few short requests, so the cases stand in for those. They are never measured on."""
    cases = load_cases(SHIPPED.cases)
    for name, run in run_cases(cases):
        if not run.outcome or cases[name].known_failure:
            continue
        same = Matching({}, run.outcome, run.scratch.expand).same_path
        for candidate in rule_strategy().candidates(run.outcome.situation.request, run.outcome.evidence):
            tool = "search_files" if candidate.path == TREE else "read_file"
            paths = (
                (task, task.arguments.get("path", "." if candidate.path == TREE else None))
                for task in cases[name].tasks.values()
            )
            # A path that a case leaves open, or gives as a pattern, is taken to be this one.
            tasks = [
                task
                for task, path in paths
                if tool in task.capabilities and (not isinstance(path, str) or same(path, candidate.path))
            ]
            required = [task for task in tasks if not task.optional]
            # A search that a case asks for says nothing about a listing beside it, nor an optional read about itself.
            if (not required) if candidate.path == TREE else (required or not tasks):
                yield Observation(candidate.features, bool(required))


def cross_validate(recordings: Sequence[Recording], others: Sequence[Observation]) -> dict[str, Any]:
    """Each scenario is briefed with weights fitted to the rest. `others` are always among what is fitted to."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    seen: dict[str, list[Observation]] = defaultdict(list)
    bins: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as home, closing((pipeline := Pipeline(Path(home), ())).pool):
        for recording in recordings:
            seen[recording.scenario] += observed(recording, pipeline)
        for scenario, held_out in seen.items():
            weights = fit([*others, *(each for name, rest in seen.items() if name != scenario for each in rest)])
            for each in held_out:
                chance = probability(each.features, weights)
                bins[min(int(chance * BINS), BINS - 1)].append((chance, each.happened))
            strategy = RuleStrategy(languages(LANGUAGES), weights)
            for recording in (recording for recording in recordings if recording.scenario == scenario):
                for counts in map(judge, play(recording, strategy, pipeline, read=True)):
                    totals[recording.source].update(counts)
                    totals[scenario].update(counts)
    return {
        "sources": {name: _rates(counts) for name, counts in totals.items() if name not in seen},
        "scenarios": {name: _rates(totals[name]) for name in sorted(seen)},
        "calibration": [_bin(pairs) for _, pairs in sorted(bins.items())],
        "weights": fit([*others, *(each for rest in seen.values() for each in rest)]),
    }


def _rates(counts: Counter[str]) -> dict[str, float]:
    return {
        "turns": counts["turns"],
        "calls_saved": round(counts["saved"] / max(counts["calls"], 1), 3),
        "precision": round(counts["used"] / max(counts["given"], 1), 3),
        "chars_per_turn": counts["chars"] // max(counts["turns"], 1),
    }


def _bin(pairs: list[tuple[float, bool]]) -> dict[str, float]:
    predicted, happened = (round(sum(column) / len(pairs), 2) for column in zip(*pairs, strict=True))
    return {"candidates": len(pairs), "predicted": predicted, "happened": happened}


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}.read_ahead", description=__doc__)
    parser.add_argument("recordings", type=Path, help="a file with a recorded session on each line")
    parser.add_argument("--write", action="store_true", help="ship the weights that were fitted to all of them")
    options = parser.parse_args()
    if not options.recordings.is_file():
        parser.error(f"{options.recordings} is not a file")
    result = cross_validate(load(options.recordings), list(observed_in_golden_cases()))
    if options.write:
        lines = "".join(f'    "{name}": {weight},\n' for name, weight in result["weights"].items())
        Path(shipped.__file__).write_text(f"{_HEADER}WEIGHTS = {{\n{lines}}}\n", encoding="utf-8")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
