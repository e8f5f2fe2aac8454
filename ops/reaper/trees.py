"""What a scan finds: Hermes processes, and the branches of processes below them."""

from dataclasses import dataclass
from typing import Literal

from . import programs
from .invocations import Invocation, Kind
from .processes import Process, total_pss

Role = Literal["mcp", "watchdog", "language server", "read worker", "interface", "work"]


@dataclass(frozen=True)
class Branch:
    """A process and all below it, parents first."""

    role: Role
    processes: tuple[Process, ...]
    keeps: Process | None = None
    """Something below it that has a life of its own, such as a gateway or a person's browser. Not in `processes`."""

    @property
    def head(self) -> Process:
        return self.processes[0]

    @property
    def command(self) -> tuple[str, ...]:
        """Without Hermes's watchdog, and not redacted."""
        return programs.server_command(self.head.argv)

    @property
    def pss(self) -> int:
        return total_pss(self.processes)


@dataclass(frozen=True)
class Hermes:
    """One Hermes process, or the shared proxy, with its tree."""

    process: Process
    invocation: Invocation
    branches: tuple[Branch, ...]

    @property
    def kind(self) -> Kind:
        return self.invocation.kind

    @property
    def servers(self) -> list[Branch]:
        return [branch for branch in self.branches if branch.role == "mcp"]

    @property
    def own_processes(self) -> list[Process]:
        """Itself and, under `--tui`, the processes that draw the screen and run the agent."""
        return [self.process, *(branch.head for branch in self.branches if branch.role == "interface")]

    @property
    def processes(self) -> list[Process]:
        return [self.process, *(process for branch in self.branches for process in branch.processes)]

    @property
    def pss(self) -> int:
        return total_pss(self.processes)
