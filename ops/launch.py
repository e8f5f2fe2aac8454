"""How cron, a service manager or another process starts our command line."""

import sys
from pathlib import Path


def own_command() -> list[str]:
    """An absolute command that works in every kind of install and in a bare environment."""
    # -P keeps the package's own folders (`evals`, `policy`) from hiding other modules.
    return [sys.executable, "-P", str(Path(__file__).resolve().parents[1] / "__main__.py")]
