"""Replaces a private file at one stroke."""

import os
import tempfile
from pathlib import Path


def replace_file(path: Path, text: str) -> Path:
    """A reader sees the old file or the new one, never half of either. Only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        return Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
