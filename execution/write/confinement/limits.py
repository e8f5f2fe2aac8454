"""What one confined command may do, as the gate hands it to the launcher."""

# What the launcher notes in its log.
STARTED, ENDED, REFUSED, WITHHELD = "started", "ended", "refused", "withheld"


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
        copying: tuple[str, tuple[str, int, str, str]] | None,
        unreadable: str,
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
        self.copying = copying
        """Where to note what each file was before it is changed, and the arguments of the `Copier` that saves it."""
        self.unreadable, self.secret_variable = unreadable, secret_variable
        """Patterns for the files that it cannot read, and for the variables that are kept from one that only reads."""
        self.seccomp_filter, self.call_names = seccomp_filter, call_names
