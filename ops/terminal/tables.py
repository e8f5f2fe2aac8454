"""Tables of plain text, in which rich measures each cell as a terminal shows it."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from .output import one_line


def table(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    """A row stays on one line whatever the terminal's width, so that it can be searched for and copied."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip_longest(*cells, fillvalue="")]
    return "\n".join((indent + "  ".join(map(set_cell_size, row, widths))).rstrip() for row in cells)
