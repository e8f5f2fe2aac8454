"""Tables, laid out by rich. Every cell goes in as plain text, so that none is read as markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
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
