"""The read with which `doctor` tries a worker."""

import os
from typing import Any

from ..files.text import read_bytes
from ..sandbox.protocol import Access, Finding


def probe(arguments: dict[str, Any], access: Access) -> Finding:
    """Opens a folder or a file as the readers do, and tells nothing of it."""
    if os.path.isdir(arguments["path"]):
        os.scandir(arguments["path"]).close()
    else:
        read_bytes(arguments["path"], 1, "start")
    return Finding(())
