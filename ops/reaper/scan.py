"""Finds the processes of one Hermes home, and what each of them has started."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ...execution.installed.config_file import read_config
from ...execution.storage.home import data_folder, main_home, require_folder
from ...planner.errors import PlannerError
from . import programs
from .processes import Process, ProcessTable, total_pss
from .programs import Invocation, Kind

Role = Literal["mcp", "watchdog", "language server", "read worker", "interface", "work"]
_OWN_FILE = re.compile(r"(.*)/(?:logs/agent\.log(?:\.\d+)?|state\.db)", re.DOTALL)
_MCP_LOG = re.compile(r"(.*)/logs/mcp-stderr\.log(?:[.-][\d-]+)?", re.DOTALL)
_SAME_START_S = 2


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
        """Its command line without Hermes's watchdog, and not redacted."""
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


class ProcessScan:
    """One look at the machine. Only processes of the home's owner are examined."""

    def __init__(self, home: Path) -> None:
        self.home = require_folder(home)
        self.table = ProcessTable()
        self._gateway = _record(home / "gateway.pid")
        self._proxy = _record(data_folder(home) / "proxy.json")
        self.proxy_port = self._proxy.get("port")
        self.hermes: list[Hermes] = []
        self.strays: list[Branch] = []
        """Trees that write to this home's MCP log and hang under none of its Hermes processes."""
        self.unreadable: list[Process] = []
        """They look like Hermes, but do not let us see which home they use."""
        owner = home.stat().st_uid
        owned = [process for process in self.table.by_pid.values() if process.uid == owner]
        self._invocations = {process.pid: found for process in owned if (found := self._recognise(process))}
        self._on_record = set(self._servers_on_record())
        self._log_pipes = {server.link("fd/2") for server in self._on_record if self._is_ours(server)}
        """Later releases put a pipe between each server and the log."""
        self._placed = {os.getpid()}  # Run as `hermes planner`, we would count our own memory.
        for process in owned:
            if process.pid not in self._placed and process.pid in self._invocations and self.stands_alone(process):
                self._place_hermes(process, self._invocations[process.pid])
        for process in owned:
            if process.pid not in self._placed and self._writes_mcp_log(process):
                self.strays.append(self._branch(process, self._role(process)))

    def is_proxy(self, process: Process) -> bool:
        return self._is_recorded_proxy(process) or (
            programs.is_proxy_command(process.argv) and "HERMES_HOME" in process.environment
        )

    def stands_alone(self, process: Process) -> bool:
        """Whether a process is never ended as part of another's tree, whichever home it belongs to."""
        if invocation := self._invocations.get(process.pid):
            # A Hermes command that writes to the MCP log was started as a server, as `hermes mcp serve` can be.
            return invocation.kind != "command" or not self._writes_mcp_log(process)
        return _is_browser(process) and not self._is_automated(process)

    def is_detached_helper(self, process: Process) -> bool:
        """Whether a server started it to outlive itself. When Hermes ends a server, it leaves such a process too."""
        parent = self.table.parent(process)
        if parent is None or process.session == parent.session or not self._writes_mcp_log(parent):
            return False
        # What is fed through its input is the server itself, under a wrapper. An automated browser is a server's tool.
        is_fed = process.is_channel(0) or programs.watched_parent(parent.argv) is not None
        return not is_fed and not _is_browser(process)

    def is_known_server(self, process: Process) -> bool:
        """Whether Hermes recorded it as a server, or it runs the very command that config.yaml gives."""
        return process in self._on_record or any(programs.is_run_of(process.argv, each) for each in self._configured)

    def _servers_on_record(self) -> Iterator[Process]:
        """The servers in the ledger of a later Hermes, which all its profiles share."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            for entry in json.loads((main_home(self.home) / "spawn-ledger.json").read_bytes()):
                server = self.table.by_pid.get(entry["pid"]) if entry["purpose"] == "mcp-helper" else None
                is_the_same = server and abs(server.started - entry["create_time"]) < _SAME_START_S
                # Hermes records any child that appears while a server starts, such as a command of the agent's.
                if server and is_the_same and all(map(server.is_channel, range(3))):
                    yield server

    def _is_ours(self, server: Process) -> bool:
        """Whether a recorded server is this home's. Among profiles, only the TMPDIR that Hermes gave it says so."""
        has_profiles = any(main_home(self.home).glob("profiles/*"))
        return not has_profiles or server.sees_as(server.environment.get("TMPDIR", "/"), self.home / "cache/scratch")

    @cached_property
    def _configured(self) -> list[list[str]]:
        # Parsing YAML is slow and seldom needed. Without it there is only less evidence.
        with suppress(ImportError, PlannerError):
            servers = read_config(self.home).get("mcp_servers")
            entries = [each for each in servers.values() if isinstance(each, dict)] if isinstance(servers, dict) else []
            found = [
                (entry.get("command") or entry.get("shared_command"), entry.get("args") or []) for entry in entries
            ]
            return [[*map(str, (command, *args))] for command, args in found if command and isinstance(args, list)]
        return []

    def _is_automated(self, browser: Process) -> bool:
        """Whether a program drives this browser. Only its first process has the options that say so."""
        family = filter(_is_browser, (browser, *self.table.ancestors(browser)))
        return any(programs.is_automated(each.argv) for each in family)

    def _recognise(self, process: Process) -> Invocation | None:
        if self.is_proxy(process):
            return Invocation("proxy")
        invocation = programs.hermes_invocation(process.argv)
        if process.argv == ("hermes",) and programs.is_python(process.link("exe")):
            invocation = Invocation("unknown", may_be_a_chat=True)  # setproctitle has wiped out its arguments.
        if invocation is None:
            return None
        if self._gateway.get("pid") == process.pid:
            return invocation._replace(kind="gateway")
        if self._is_a_chat_after_all(process, invocation):
            invocation = invocation._replace(kind="session")
        is_kanban_worker = invocation.kind != "command" and "HERMES_KANBAN_TASK" in process.environment
        return invocation._replace(kind="kanban") if is_kanban_worker else invocation

    def _is_a_chat_after_all(self, process: Process, invocation: Invocation) -> bool:
        if invocation.kind == "one-shot":
            # The TUI takes `-q` for its first message, and then stays open.
            return any(map(self._is_screen, self.table.children(process)))
        return invocation.may_be_a_chat and process.is_at_a_prompt()

    def _is_recorded_proxy(self, process: Process) -> bool:
        """Whether it is the proxy on record, told by its lock, since a start time moves with the clock."""
        lock = data_folder(self.home) / "proxy.lock"
        files = process.files.values() if self._proxy.get("pid") == process.pid else ()
        return any(file.endswith(lock.name) and process.sees_as(file, lock) for file in files)

    def _place_hermes(self, process: Process, invocation: Invocation) -> None:
        if not process.files:
            if process.is_alive():
                self.unreadable.append(process)
        elif self._uses_this_home(process, invocation):
            self._placed.add(process.pid)
            self.hermes.append(Hermes(process, invocation, tuple(self._branches(process, invocation.kind))))

    def _uses_this_home(self, process: Process, invocation: Invocation) -> bool:
        if self._is_recorded_proxy(process):
            return True
        # Open files outrank the environment, which knows nothing of profiles. The log is opened first.
        if homes := homes_in_use(process):
            return process.sees_as(homes[0], self.home)
        named = process.environment.get("HERMES_HOME", "").strip()
        if not named and (user := process.environment.get("HOME")) and not (self.home / "active_profile").exists():
            named = f"{user}/.hermes"
        return bool(named) and invocation.profile is None and process.sees_as(named, self.home)

    def _writes_mcp_log(self, process: Process) -> bool:
        log = _MCP_LOG.fullmatch(process.link("fd/2"))
        return process.sees_as(log[1], self.home) if log else process.link("fd/2") in self._log_pipes

    def _branches(self, parent: Process, kind: Kind) -> Iterator[Branch]:
        children = self.table.children(parent)
        if any(programs.is_death_supervisor(child.argv) for child in children):
            piped = (child for child in children if child.is_channel(2))
            self._log_pipes.update(child.link("fd/2") for child in piped if self.is_known_server(child))
        for child in children:
            if programs.is_tui_backend(child.argv) or (kind != "proxy" and self._is_screen(child)):
                self._placed.add(child.pid)
                yield Branch("interface", (child,))
                yield from self._branches(child, kind)
            elif not self.stands_alone(child):
                yield self._branch(child, "mcp" if kind == "proxy" else self._role(child))
            elif child.pid not in self._invocations:
                yield self._branch(child, "work")

    def _is_screen(self, process: Process) -> bool:
        """Whether this is the Node program that draws the TUI."""
        is_node = Path(process.argv[0]).name in ("node", "nodejs", "bun")
        return is_node and any(programs.is_tui_backend(child.argv) for child in self.table.children(process))

    def _role(self, process: Process) -> Role:
        if programs.is_death_supervisor(process.argv):
            return "watchdog"
        if programs.watched_parent(process.argv) is not None or self._writes_mcp_log(process):
            return "mcp"
        if programs.is_read_worker(process.argv):
            return "read worker"
        if programs.is_language_server(process.argv) and process.is_channel(0):
            return "language server"
        return "work"

    def _branch(self, head: Process, role: Role) -> Branch:
        processes = [head]
        keeps = head if self.stands_alone(head) else None
        for process in processes:
            for child in self.table.children(process):
                if self.stands_alone(child):
                    keeps = keeps or child
                elif not self.is_detached_helper(child):
                    processes.append(child)
        self._placed.update(process.pid for process in processes)
        return Branch(role, tuple(processes), keeps)


def homes_in_use(process: Process) -> list[str]:
    """The Hermes homes whose log or history it has open, as it sees their paths."""
    return [own[1] for _, file in sorted(process.files.items()) if (own := _OWN_FILE.fullmatch(file))]


def _is_browser(process: Process) -> bool:
    return programs.is_browser(process.name) or programs.is_browser(programs.program_name(process.argv))


def _record(path: Path) -> dict[str, Any]:
    """Another program's pid file, which may be missing, half written or a bare number."""
    with suppress(OSError, ValueError):
        record = json.loads(path.read_bytes())
        return record if isinstance(record, dict) else {"pid": record}
    return {}
