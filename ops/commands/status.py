"""`status`: the flags, roots and confinement in force."""

import argparse
import os
from collections.abc import Iterator

from ...execution.storage.home import hermes_home
from ..doctor.headline import headline
from ..doctor.status import Status, gather
from ..terminal.output import add_json_option, one_line, print_json
from ..terminal.tables import table

MAX_ROOTS_SHOWN = 8


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(options: argparse.Namespace) -> int:
    status = gather(hermes_home(), os.getcwd())
    if options.json:
        print_json(status.model_dump() | {"headline": headline(status)})
    else:
        print(
            *map(one_line, headline(status)),
            "",
            table(_rows(status)),
            *(f"! {one_line(problem)}" for problem in status.problems),
            sep="\n",
        )
    return 0


def _rows(status: Status) -> Iterator[tuple[str, str]]:
    flags = status.shell_flags
    if status.gates_all:
        flags = [*(name for name in flags if name != "WRITE"), "WRITE=all"]
    yield "Planner", status.version
    yield "Hermes's home", status.home
    yield "Flags in .env or this shell", ", ".join(flags) or "none"
    if live := status.live:
        yield "Flags of the newest live turn", f"{', '.join(live.flags)} ({live.platform}, {live.time[:19]} UTC)"
        yield "  its roots", _roots(live.roots)
        yield "Recent turns", ", ".join(f"{count} {name}" for name, count in status.recent_turns.items())
    else:
        is_unread = status.parts["receipts"].summary == "unknown"
        yield "Flags of the newest live turn", "unknown" if is_unread else "no turn on record"
    if kernel := status.confinement:
        yield "Confinement", f"Landlock ABI {kernel.landlock_abi} and seccomp" if kernel.confined else "unavailable"
    if status.roots is not None:
        yield "Roots from this directory", _roots(status.roots)
        yield "Platforms for reads", ", ".join(status.platforms) or "none"
        yield "Deadline", f"{status.deadline_ms} ms"
        yield "Turns' detail kept", f"the newest {status.receipt_detail_mb:g} MB; every decision stays"
        yield "Rungs", _rungs(status)
    yield from ((name.capitalize(), part.summary) for name, part in status.parts.items())


def _rungs(status: Status) -> str:
    if not status.reads_are_on:
        return "every read is at shadow while READ is off"
    by_rung: dict[str, list[str]] = {}
    for name, rung in status.rungs.items():
        by_rung.setdefault(rung, []).append(name)
    return "; ".join(f"{rung}: {', '.join(names)}" for rung, names in sorted(by_rung.items())) or "unknown"


def _roots(roots: list[str]) -> str:
    more = f" and {len(roots) - MAX_ROOTS_SHOWN} more" if len(roots) > MAX_ROOTS_SHOWN else ""
    return (", ".join(roots[:MAX_ROOTS_SHOWN]) or "none") + more
