"""`replay`: what the layer would have done on Hermes's own history."""

import argparse
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...evals.replay.run import SKIPPED, replay
from ...evals.report.wording import ABOUT_FIRST_READS, FIRST_READS, count, first_read_rows
from ...evals.routines.replay import ReplayedRun, replay_runs
from ...evals.spend.jobs import job_costs
from ...evals.spend.ledger import read_ledger
from ...execution.history.export import open_history
from ...execution.installed.host import operator_host
from ...execution.storage.home import hermes_home
from ...planner.errors import PlannerError
from ..terminal.bill_text import job_sections
from ..terminal.output import one_line, print_json, progress_bar, table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a state.db or an export (default: Hermes's state.db)")
    parser.add_argument("--cwd", metavar="DIR", help="stands in where a session's directory is unknown or gone")
    parser.add_argument("--runs", action="store_true", help="also try routines on each past run of a scheduled job")


def run(options: argparse.Namespace) -> int:
    cwd = options.cwd and os.path.expanduser(options.cwd)
    if cwd and not os.path.isdir(cwd):
        raise PlannerError(f"{cwd} is not a directory; name one that exists")
    path = Path(options.file).expanduser() if options.file else hermes_home() / "state.db"
    history, turns = open_history(hermes_home(), path), itertools.count(1)
    with progress_bar() as show:

        def on_turn() -> None:
            show(history.progress, f"turn {next(turns):,}")

        report = replay(history, hermes_home(), operator_host(), cwd, on_turn)
    jobs = job_costs(hermes_home(), read_ledger(hermes_home(), path), path)
    runs = list(replay_runs(hermes_home(), path)) if options.runs else []
    if options.json:
        listed = {"runs": [run.model_dump() for run in runs]} if options.runs else {}
        print_json(report | {"jobs": [job.model_dump(mode="json") for job in jobs]} | listed)
    else:
        names = {job.job: job.name for job in jobs}
        print("\n\n".join([*_run_sections(runs, names), *_sections(report, path), *job_sections(jobs)]))
    return 0


def _sections(report: Mapping[str, Any], path: Path) -> Iterator[str]:
    heading = f"Replayed {count(report['turns'], 'turn')} of {count(report['sessions'], 'session')} from {path}."
    yield "\n".join(map(one_line, [heading, *report["caveats"]]))
    if report["capabilities"]:
        rows = [
            (name, tally["planned"], _share(tally["precision"]), tally["actual"], _share(tally["recall"]))
            for name, tally in (*report["capabilities"].items(), ("all", report))
        ]
        yield table([("Capability", "Planned", "Precision", "Actual", "Recall"), *rows])
    if report["openings"]:
        yield f"{FIRST_READS}\n{table(first_read_rows(report['openings']), '  ')}\n  {ABOUT_FIRST_READS}"
    if calls := report["model_calls"]:
        saved, briefed = report["avoidable_calls"], report["briefed_turns"]
        already = f", beside those saved in {count(briefed, 'briefed turn')}" if briefed else ""
        yield f"Model calls that could have been saved: {saved:,} of {calls:,} ({saved / calls:.1%}){already}"
        if reads := report["briefed_reads"]:
            yield f"Reads that would have been briefed: {reads:,}, and of those unused: {report['unused_reads']:,}"
        yield _learning(report["learning"], calls)
    for title, name in (
        ("Commonest misses: the agent did it, and no task foresaw it", "missed"),
        ("Commonest false alarms: a rule planned it, and the agent did not do it", "unused"),
        ("Why the layer could not plan", "failures"),
    ):
        if report[name]:
            yield f"{title}\n{table(map(_counted_row, report[name]), '  ')}"
    places = {"damaged_rows": f", first at {'; '.join(report['damage'])}"}
    if skipped := [(n, SKIPPED[name] + places.get(name, "")) for name, n in report["skipped"].items() if n]:
        yield f"Skipped\n{table(skipped, '  ')}"


def _run_sections(runs: Sequence[ReplayedRun], names: Mapping[str, str]) -> Iterator[str]:
    totals: dict[str, list[int]] = defaultdict(lambda: [0] * 4)
    for run in runs:
        counts = (1, run.answer is not None, run.calls_saved, run.answer is None and run.tools is not None)
        totals[run.job] = [total + more for total, more in zip(totals[run.job], counts, strict=True)]
    if totals:
        heading = ("", "JOB", "RUNS", "ANSWERED WITH NO MODEL", "CALLS SAVED BY STEPS", "SENT FEWER TOOLS")
        rows = [(one_line(names.get(job, ""), 40), job, *(f"{n:,}" for n in of)) for job, of in totals.items()]
        yield f"With routines, each learned from the earlier runs alone\n{table([heading, *rows], '  ')}"


def _learning(figures: Mapping[str, Any], calls: int) -> str:
    rows = [("without habits", figures["without"]), ("with learning", figures["with_learning"])]
    saved = table([(name, f"{number:,}", f"{number / calls:.1%}") for name, number in rows], "  ")
    right = (
        f"; the agent made {figures['confirmed']:,} of their {figures['planned']:,} reads" if figures["planned"] else ""
    )
    title = "The same, with each turn's habits learned from earlier turns alone"
    return f"{title}\n{saved}\n  {count(figures['habits'], 'habit')} by the end{right}"


def _counted_row(entry: Mapping[str, Any]) -> tuple[object, ...]:
    return entry["count"], *(one_line(value, 100) for key, value in entry.items() if key != "count")


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
