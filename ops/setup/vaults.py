"""Looks for the operator's vault of notes."""

import json
import os
from contextlib import suppress
from itertools import chain
from pathlib import Path

_DEPTH = 2


def find_vault(home: Path) -> Path | None:
    """The one that Hermes's Obsidian skill is given, or that Obsidian knows, or a marked folder near the top."""
    user = Path.home()
    named = [Path(os.path.expanduser(path)) for path in [os.environ.get("OBSIDIAN_VAULT_PATH")] if path]
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        known = json.loads((user / ".config/obsidian/obsidian.json").read_bytes())["vaults"].values()
        named += [Path(vault["path"]) for vault in known]
    marks = (
        mark.parent
        for depth in range(1, _DEPTH + 1)
        for top in (user, home / "workspace")
        for mark in sorted(top.glob("[!.]*/" * depth + ".obsidian"))
    )
    return next((path for path in chain(named, marks) if path.is_absolute() and path.is_dir()), None)
