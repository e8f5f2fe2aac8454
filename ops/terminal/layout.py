"""Tables and progress displays, drawn by rich. Every text goes in as plain text, so that none is read as markup."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from .output import one_line

# A row stays on one line whatever the terminal's width, so that it can be searched for and a command in it copied.
_WIDTH = 1 << 24


def table(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    grid, console = Table.grid(padding=(0, 2)), Console(width=_WIDTH, force_terminal=False)
    for row in rows:
        grid.add_row(*(Text(one_line(cell)) for cell in row))
    lines = console.render_lines(grid, pad=False) if grid.rows else []
    return "\n".join((indent + "".join(part.text for part in line)).rstrip() for line in lines)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Call the result with the share that is done and a label. It shows on standard error, in a terminal only."""
    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    hidden = not console.file.isatty()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden) as bar:
        task = bar.add_task("", total=1)
        yield lambda share, label: bar.update(task, completed=share, description=one_line(label))
