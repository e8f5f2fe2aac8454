"""Names the person behind a command, for its receipts."""

import getpass
import os

SENDER_VARIABLE = "HERMES_PLANNER_SENT_BY"
# `/planner` sets it once it has checked the sender. It is taken out, so that no child process speaks in their name.
SENDER = os.environ.pop(SENDER_VARIABLE, None)


def operator() -> str:
    """Whoever sent the command from a conversation, or else the account that runs it."""
    try:
        return SENDER or f"operator {getpass.getuser()}"
    except (KeyError, OSError):  # A container's uid may have no name.
        return f"operator uid {os.getuid()}"
