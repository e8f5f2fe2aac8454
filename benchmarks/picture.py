"""Makes docs/report.png: a photograph of `report --html` for a generated operator.

Run `python -m benchmarks.picture docs/report.png`, with `chromium` on PATH.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .operator_history import write_operator
from .timing import run_command

WINDOW = "1000,1250"


def draw(picture: Path, folder: Path) -> None:
    write_operator(folder)
    run_command(folder, "report", "--html", str(page := folder / "report.html"))
    photograph(page, picture)


def photograph(page: Path, picture: Path) -> None:
    offline = "--disable-quic --disable-background-networking --disable-component-update --disable-sync --no-first-run"
    options = ["--headless", "--disable-gpu", "--hide-scrollbars", *offline.split(), f"--window-size={WINDOW}"]
    options += [f"--user-data-dir={page.parent / 'browser'}", f"--screenshot={picture.resolve()}"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run(["chromium", *options, page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        draw(Path(sys.argv[1]), Path(scratch))
