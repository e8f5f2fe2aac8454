"""What one confined command may do, as the gate hands it to the launcher."""

# What the launcher notes in its log.
STARTED, ENDED, REFUSED, WITHHELD, TOUCHED = "started", "ended", "refused", "withheld", "touched"


class CommandLimits:
    """Not a dataclass, whose import would add a third to the launcher's time."""

    def __init__(
        self,
        *,
        command: str,
        shell: str,
        owner: int,
        temporary: str,
        workspace: str | None,
        guarded: str,
        read_only: list[str] | None,
        unreadable: str | None,
        secret_variable: str,
        seccomp_filter: bytes,
        call_names: dict[int, str],
    ) -> None:
        self.command, self.shell = command, shell
        self.owner = owner
        """The process that waits for the command. If it ends, so does the command."""
        self.temporary, self.workspace = temporary, workspace
        """The folders that it may change. Without a workspace, it only reads."""
        self.guarded = guarded
        """A pattern for the paths in the workspace, relative to it, that it may not change."""
        self.read_only = read_only
        """Those of them that exist, to be mounted read-only. None where the kernel allows no mounts."""
        self.unreadable, self.secret_variable = unreadable, secret_variable
        """Patterns for the files and variables that are kept from a command that only reads."""
        self.seccomp_filter, self.call_names = seccomp_filter, call_names
