"""`report`: where the money goes, what is broken and what to do; with `--details`, how the layer itself is doing."""

import argparse
import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...evals.replay.promotions import promotion_lines
from ...evals.report import wording as say
from ...evals.report.build import Report, build_report
from ...evals.report.page import render_page
from ...execution.installed.chat_text import without_attachments
from ...execution.receipts.entry import ago
from ...execution.storage.home import hermes_home
from ...planner.errors import PlannerError
from ..setup.journal import taken_remedies
from ..setup.notices import due_notices
from ..terminal.bill_text import bill_sections, job_sections, remedy_sections
from ..terminal.output import one_line, print_json, table
from ..terminal.quantities import parse_duration

WIDTH = 110


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one page, which needs no network")
    parser.add_argument("--since", metavar="TIME", help="only the last TIME, such as 7d")
    parser.add_argument("--details", action="store_true", help="add every job, and the layer's own figures")
    parser.add_argument("--chat", action="store_true", help=argparse.SUPPRESS)  # For `/planner report`.
    parser.add_argument("--notices", action="store_true", help=argparse.SUPPRESS)  # For the job that `setup` adds.


def run(options: argparse.Namespace) -> int:
    home = hermes_home()
    if options.notices:
        print(without_attachments("\n\n".join(map(one_line, due_notices(home))), ""), end="")
        return 0
    report = build_report(
        home, "" if options.since is None else ago(parse_duration(options.since)), taken_remedies(home)
    )
    if options.html:
        _write_page(report, options.html.expanduser(), options.details)
    if options.json:
        print_json(report.model_dump(mode="json"))
    elif options.html:
        print(f"Wrote {one_line(options.html)}")
    else:
        more = _details(report) if options.details else _closing(report, options.chat)
        print("\n\n".join([*_first_screen(report, options.chat), *more]))
    return 0


def _write_page(report: Report, path: Path, has_details: bool) -> None:
    page = render_page(report, one_line, has_details)
    try:
        # It quotes requests, so a new file is as private as the receipts are.
        with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(page)
    except OSError as error:
        raise PlannerError(f"cannot write {path}: {error.strerror}; name another file") from error


def _first_screen(report: Report, in_a_chat: bool) -> Iterator[str]:
    if halt := say.halt(report):
        yield f"! {one_line(halt)}"
    yield from bill_sections(report)
    yield from remedy_sections(report, in_a_chat)
    if report.promotions:
        yield "\n".join(map(one_line, promotion_lines(report.promotions)))


def _closing(report: Report, in_a_chat: bool) -> Iterator[str]:
    lines = [
        *say.about_the_layer(report),
        *["`report --details` adds every job, and how the planner is doing."] * (not in_a_chat),
    ]
    yield from ["\n".join(map(one_line, lines))] if lines else []


def _details(report: Report) -> Iterator[str]:
    yield from job_sections(report.jobs)
    yield "\n".join(one_line(f"{f'{name}:':6} {text}") for name, text in say.verdict(report))
    kinds = ", ".join(f"{turns:,} {say.KINDS.get(kind, kind)}" for kind, turns in report.decisions.items())
    yield f"{say.period(report)}: {kinds}" if report.turns else say.NO_TURNS
    yield from _capabilities(report)
    if not report.turns:
        return
    if report.first_reads:
        rows = list(say.first_read_rows(report.first_reads))
        yield f"{_section(say.FIRST_READS, rows)}\n{_note(say.ABOUT_FIRST_READS)}"
    measured = report.savings.measured
    yield _section(
        "Savings, measured against the holdout",
        [
            ("Model calls", say.measured(measured["model_calls"], 2)),
            ("Input tokens", say.measured(measured["tokens"], 0)),
        ],
    )
    estimated = _section("Savings, estimated", say.estimated(report.savings.estimated))
    yield f"{estimated}\n{_note(say.ABOUT_ESTIMATE)}"
    yield f"Briefed, then read again: {say.share(report.read_again)}"
    latency = [
        (say.LATENCIES[kind], *(f"{name} {say.milliseconds(getattr(held, name))}" for name in ("median", "p95", "max")))
        for kind, held in report.latency_ms.items()
    ]
    yield _section("Added latency", latency)
    causes = [
        (say.cause(name), say.count(turns, "turn"), say.CAUSES.get(name, ""))
        for name, turns in report.fallbacks.items()
    ]
    yield _section("Fallbacks", causes)
    writes = [
        (one_line(write.capability, 40), say.count(write.turns, "turn"), f"newest: {write.receipt}")
        for write in report.unforeseen_writes[: say.MAX_CAPABILITIES]
    ]
    yield _section("Writes that no plan foresaw", writes)
    misses = [(one_line(say.miss(miss), 80), say.count(miss.turns, "turn"), miss.receipt) for miss in report.misses]
    yield _section("Commonest misses (`receipts show ID` puts the plan beside the agent's calls)", misses)


def _capabilities(report: Report) -> Iterator[str]:
    idle = [row.capability for row in report.capabilities if say.is_idle(row)]
    everyone = [row for row in report.capabilities if not say.is_idle(row)]
    rows = everyone[: say.MAX_CAPABILITIES]
    names = [one_line(row.capability, 40) for row in rows]
    scores = [
        (name, say.rung(report, row.rung), say.score(row, "precision"), say.score(row, "recall"))
        for name, row in zip(names, rows, strict=True)
    ]
    notes = [say.ABOUT_SCORES, *([] if report.reads_are_on else [say.READ_IS_OFF])]
    if any(row.recall.assumed for row in rows):
        notes.append(f"* {say.ABOUT_ASSUMED}")
    if idle:
        notes.insert(0, f"No scores yet: {', '.join(idle)}.")
    if rarer := len(everyone) - len(rows):
        notes.append(f"`report --json` lists {rarer} rarer capabilities too.")
    yield "\n".join([_section("Capabilities", [("", "RUNG", "PRECISION", "RECALL"), *scores]), *map(_note, notes)])
    steps = [(name, say.next_rung(row)) for name, row in zip(names, rows, strict=True) if row.next or row.note]
    yield _section("Next rung", steps)


def _section(title: str, rows: Sequence[Sequence[object]]) -> str:
    return f"{title}\n{table(rows, '  ') or '  none'}"


def _note(text: str) -> str:
    return textwrap.fill(text, WIDTH, initial_indent="  ", subsequent_indent="  ")
