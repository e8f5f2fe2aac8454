"""What commands print. Users' text stays text: nothing here can move a cursor or colour a line."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any


def add_command(commands: Any, name: str, summary: str, **defaults: Any) -> argparse.ArgumentParser:
    """Adds a subcommand to `commands`, which comes from `add_subparsers`. Each takes `--json`."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    # Without a default of its own, an action does not undo a `--json` that stands before it.
    parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
    parser.set_defaults(**defaults)
    return parser


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=lambda record: record.model_dump()))


def one_line(text: object, width: int | None = None) -> str:
    """Text that is safe in a terminal, with control characters spelled out."""
    line = "".join(c if c.isprintable() else " " if c in "\n\t" else ascii(c)[1:-1] for c in str(text))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def print_lines(*lines: str) -> None:
    for line in lines:
        print(one_line(line))


def report(as_json: bool, value: Any, *lines: str) -> None:
    """Prints a command's result: the value for `--json`, and otherwise the lines."""
    if as_json:
        print_json(value)
    else:
        print_lines(*lines)


def many_lines(text: str) -> str:
    return "\n".join(one_line(line.expandtabs()) for line in text.split("\n"))


def table(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    """Lines up rows of text. Each stays on one line whatever the terminal's width, to be searched for and copied."""
    from rich.cells import cell_len, set_cell_size  # `--help` is spared loading rich.

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip_longest(*cells, fillvalue="")]
    return "\n".join((indent + "  ".join(map(set_cell_size, row, widths))).rstrip() for row in cells)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Draws a bar on standard error, in a terminal only. Call the result with the share that is done and a label."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    hidden = not console.file.isatty()
    # Other output is left alone: passed through rich, its escapes would be interpreted.
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False, disable=hidden
    ) as bar:
        task = bar.add_task("", total=1, visible=False)
        yield lambda share, label: bar.update(task, completed=share, description=one_line(label), visible=True)
