"""The figures that the product must hold to, each taken from a benchmark's result."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

Json = Mapping[str, Any]
_READS = "read_log errors_in_a_log hermes_log hermes_script list_jobs disk processes git_status git_diff skill_view"


class Target(NamedTuple):
    what: str
    figure: Callable[[Json], float]
    at_most: float


def _at(*keys: str) -> Callable[[Json], float]:
    def figure(result: Any) -> float:
        for key in keys:
            result = result[key]
        return float(result)

    return figure


def _foreign_imports(turn: Json) -> int:
    packages = {name.partition(".")[0] for name in turn["flags_off"]["imported"]}
    return len(packages - sys.stdlib_module_names - {"hermes_planner"})


def _unbriefed(turn: Json) -> int:
    """A turn that fell back is quick, and would flatter the times."""
    return sum(turn[run]["turns"] - turn[run]["briefed"] for run in ("briefed_2000_files", "briefed_200000_files"))


def _missed(kind: str, rows: str) -> Callable[[Json], float]:
    return lambda result: round(1 - result["among_all_notes"]["search"][kind] / result["questions"][rows], 3)


def _growth_mb(soak: Json) -> float:
    early, last = soak["resident_mb_at_a_tenth_and_at_the_end"]
    return round(float(last - early), 1)


TARGETS = {
    "turn": (
        Target("start-up with the flags off, ms", _at("flags_off", "ms"), 5),
        Target("dependencies imported with the flags off", _foreign_imports, 0),
        Target("shadow, median ms", _at("shadow", "median_ms"), 1),
        Target("shadow, 99th percentile ms", _at("shadow", "p99_ms"), 5),
        Target("timed turns that got no briefing", _unbriefed, 0),
        Target("a briefing of three files, over Hermes's own reads", _at("briefed_over_own_reads"), 0.25),
        Target("200,000 files over 2,000", _at("large_over_small"), 2),
        Target("MB added to Hermes: 30, and networkx's 17", _at("briefed_2000_files", "added_mb"), 47),
        Target("MB added, with the idle workers", _at("briefed_2000_files", "with_workers_mb"), 50),
        Target("MB of a worker", lambda turn: max(turn["briefed_2000_files"]["workers_mb"]), 40),
    ),
    "jobs": (
        Target("share of the cost that is left", lambda r: round(1 - r["cost_saved"], 3), 0.2),
        Target("alerts missed", _at("missed"), 0),
        Target("steps that the model would not have made", _at("wrong_steps"), 0),
        Target("ms added to a step", _at("added_to_a_step", "median_ms"), 20),
        Target("reflect on 50,000 sessions, seconds", _at("reflect_200_jobs", "seconds"), 20),
    ),
    "reads": (
        *(Target(f"{name}, over Hermes's own tool", _at("reads", name, "ratio"), 0.5) for name in _READS.split()),
        Target("choosing among 1,000 skills, ms", _at("among_1000_skills", "added_to_a_plan_ms"), 5),
        # They read the same number of bytes. The rest is room for noise.
        Target("the end of a 1 GB log over that of a 1 MB one", _at("end_of_1_gb_over_1_mb"), 1.2),
    ),
    "graph": (Target("a graph of 50 reads, over LangGraph's", _at("ours_over_langgraph"), 1),),
    "whole_turn": (
        Target("model calls of a briefed turn", _at("briefed", "model_calls"), 1),
        *(Target(f"`{word}`, median ms", _at(word, "median_ms"), 1000) for word in ("--help", "status", "reap")),
    ),
    "approval": (
        Target("everyday reads that are held, percent", _at("everyday", "percent_held"), 10),
        Target(
            "added to a command that reads, CPU ms", lambda r: max(ms["cpu"] for ms in r["read_added_ms"].values()), 50
        ),
        Target("added to a task's command in 150,000 files, CPU ms", _at("task_command_added_ms", "large", "cpu"), 100),
        Target("peak memory of a task in 150,000 files, MB", _at("peak_mb"), 150),
    ),
    "golden_suite": (Target("`eval`, seconds", _at("seconds"), 10),),
    "replay": (Target("`replay` of 10,000 turns, seconds", lambda r: max(run["seconds"] for run in r.values()), 60),),
    "reflection": (
        Target(
            "share of a habit's reads that a new wording misses",
            lambda r: round(1 - r["learning"][0]["planned"], 3),
            0.15,
        ),
        Target("share of its planned reads that are wrong", lambda r: round(1 - r["learning"][0]["precision"], 3), 0.1),
        Target("unrelated requests that a habit changed", lambda r: r["learning"][0]["unrelated_changed"], 0),
        Target("`reflect` on 20,000 turns, seconds", _at("reflect", "seconds"), 60),
        Target("MB of that", _at("reflect", "peak_mb"), 200),
    ),
    "report": (Target("`report` on 100,000 receipts, seconds", _at("report_terminal", "seconds"), 2),),
    "proxy": (
        Target("MCP memory, shared over unshared", lambda r: round(1 - r["memory_saved_percent"] / 100, 2), 0.4),
        Target("ms that the proxy adds to a call", _at("added_ms_per_call"), 25),
    ),
    "brain": (
        Target("indexing 10,000 notes, seconds", _at("10000", "index", "seconds"), 20),
        Target("the same with nothing changed", _at("10000", "unchanged", "seconds"), 1),
        Target("a search of 10,000 notes, ms", _at("10000", "search_ms", "wall"), 10),
        Target("a search over ripgrep's", lambda r: round(1 / min(run["times_faster"] for run in r.values()), 2), 0.2),
    ),
    "semantic": (
        Target("share of literal questions missed", _missed("literal", "notes"), 0.1),
        Target("share of the other questions missed", _missed("other", "notes"), 0.25),
        Target("share of unanswerable questions that got a note", _missed("unanswerable", "unanswerable"), 0),
        Target("a warm query by meaning, ms", _at("query", "median_ms"), 30),
        Target("MB of the model's worker", _at("worker_mb", "peak"), 400),
        Target(
            "unchanged notes embedded again", lambda r: r["after_edits"]["embedded"] - r["after_edits"]["changed"], 0
        ),
    ),
    "reaper_scan": (
        Target("`reap` among 2,000 processes, seconds", _at("reap", "seconds"), 1),
        Target("orphans that it missed", _at("orphans_missed"), 0),
    ),
    "installs": (Target("routes that led to no briefed turn", lambda r: sum(not w["briefed"] for w in r.values()), 0),),
    "soak": (
        Target("turns past the deadline", _at("past_deadline"), 0),
        Target("turns without exactly one receipt", _at("without_one_receipt"), 0),
        Target("faults in the soak's chain", lambda soak: int(bool(soak["chain_problem"])), 0),
        Target("MB of growth over the soak", _growth_mb, 5),
    ),
    "store_stress": (
        Target("acknowledged receipts lost", _at("lost"), 0),
        Target("faults in the stressed chain", lambda stress: int(bool(stress["chain_problem"])), 0),
    ),
    # Linear time grows 10-fold and quadratic time 100-fold. The rest is room for noise.
    "linearity": (
        Target("growth of time for ten times the text", lambda r: max(s["steepest_growth"][0] for s in r.values()), 25),
        Target("the slowest request's plan, ms", lambda r: r["turn"]["slowest_ms"][0], 100),
    ),
}


def judged(benchmark: str, result: Json) -> Iterator[dict[str, Any]]:
    for what, figure, at_most in TARGETS.get(benchmark, ()):
        measured = figure(result)
        yield {"what": what, "measured": measured, "at_most": at_most, "met": measured <= at_most}
