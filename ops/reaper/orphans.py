"""Tells an MCP server that has lost its Hermes from whatever else writes to the MCP log.

Whatever a server starts inherits that log, and may inherit its streams and bear its name. So only Hermes's watchdog and
the very command that config.yaml gives count as a server.
"""

from . import programs, streams
from .scan import ProcessScan
from .terminal import terminal_of
from .trees import Branch


class OrphanCheck:
    def __init__(self, scan: ProcessScan) -> None:
        self._scan = scan

    def reason_to_spare(self, stray: Branch) -> str | None:
        head = stray.head
        if stray.role == "watchdog":
            return "Hermes's watchdog, which ends that Hermes's servers and then itself"
        watched = programs.watched_parent(head.argv)
        if watched is not None:
            return f"the program that started it, pid {watched}, is alive" if watched == head.parent else None
        if _may_have_a_client(stray):
            return "another program may still be using it"
        if not self._scan.is_configured_server(head):
            return "its command is not in `mcp_servers`, so it may be a server's helper"
        if head.is_fork:
            return "a server forked it, so it is a helper"
        if not (streams.is_channel(head, 0) or streams.is_channel(head, 1)):
            return "it is not connected like an MCP server, so it may be a server's helper"
        return None


def _may_have_a_client(stray: Branch) -> bool:
    head = stray.head
    if streams.is_channel(head, 0):
        return not streams.is_abandoned(head, 0)
    # A wrapper such as the proxy's guard hands its input down, and closes its own copy.
    others = [(head, 1), *((process, 0) for process in stray.processes[1:])]
    return bool(terminal_of(head)) or any(streams.is_channel(*end) and not streams.is_abandoned(*end) for end in others)
