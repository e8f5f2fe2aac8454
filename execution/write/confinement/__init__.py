"""Runs the agent's shell commands where the kernel limits what they can change.

This file, `launcher`, `supervisor` and `copies` run as a package of their own in a bare Python, once for each command.
So they import only each other and the quickest parts of the standard library.
"""

# What the launcher notes in its log. What is refused completes "it tried to"; what is withheld is a file to read.
STARTED, ENDED, REFUSED, WITHHELD = "started", "ended", "refused", "withheld"


class CommandLimits:
    """What one confined command may do. It is no dataclass, whose import would add a third to the launcher's time."""

    command: str
    shell: str
    owner: int
    """The process that waits for the command. If it ends, so does the command."""
    temporary: str
    workspace: str | None = None
    """With `temporary`, the folders that it may change. Without a workspace, it only reads."""
    guarded: str = ""
    """A pattern for the paths in the workspace, relative to it, that it may not change."""
    read_only: list[str] | None = None
    """Those of them that exist, to be mounted read-only. None where the kernel allows no mounts."""
    copying: tuple[str, tuple[str, int, str, str]] | None = None
    """Where to note what each file was before it is changed, and the arguments of the `Copier` that saves it."""
    unreadable: str
    """A pattern for the files that it cannot read."""
    secret_variable: str
    """A pattern for the variables that are kept from a command that only reads."""
    seccomp_filter: bytes
    call_names: dict[int, str]

    def __init__(self, **limits: object) -> None:
        vars(self).update(limits)
