"""A progress bar on standard error, drawn by rich, in a terminal only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from .output import one_line


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Call the result with the share that is done and a label. The bar shows from the first call on."""
    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    hidden = not console.file.isatty()
    # Other output is left alone: passed through rich, its escapes would be interpreted.
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False, disable=hidden
    ) as bar:
        task = bar.add_task("", total=1, visible=False)
        yield lambda share, label: bar.update(task, completed=share, description=one_line(label), visible=True)
