"""Who typed the command."""

import getpass
import os


def operator() -> str:
    try:
        return f"operator {getpass.getuser()}"
    except (KeyError, OSError):  # A container's uid may have no name.
        return f"operator uid {os.getuid()}"
