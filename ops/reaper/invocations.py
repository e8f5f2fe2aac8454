"""What a command line of Hermes's starts: a chat, a service, or a command that ends by itself."""

import argparse
from itertools import pairwise
from posixpath import basename
from typing import Literal, NamedTuple, NoReturn

from .programs import Argv, python_entry, watched_parent

Kind = Literal[
    "session", "gateway", "dashboard", "serve", "cron", "kanban", "one-shot", "backend", "command", "proxy", "unknown"
]

_HERMES_MODULES = ("hermes_cli", "hermes_cli.main")
_SERVICES: dict[str, Kind] = {
    "gateway": "gateway",
    "dashboard": "dashboard",
    "serve": "serve",
    "cron": "cron",
    "kanban": "kanban",
    "acp": "backend",
}
_OTHER_ENTRIES: dict[str, Kind] = {"hermes-acp": "backend", "hermes-agent": "one-shot", "gateway.run": "gateway"}


class Invocation(NamedTuple):
    kind: Kind
    profile: str | None = None
    source: str | None = None
    """The name under which its conversations are stored, if it chose one."""


class _ChatOptions(argparse.ArgumentParser):
    """Enough of Hermes's options to find its subcommand. An unknown option's value passes for one, which spares."""

    def __init__(self) -> None:
        super().__init__(add_help=False)
        self.add_argument("-q", "--query", "-z", "--oneshot", dest="query")
        self.add_argument("-p", "--profile")
        self.add_argument("--source")
        self.add_argument("-m", "--model", "--provider", "-t", "--toolsets", "-s", "--skills", "-r", "--resume")
        self.add_argument("--image", "--max-turns", "--usage-file")
        self.add_argument("-c", "--continue", nargs="?")
        self.add_argument("-Q", "-v", "-w", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def hermes_invocation(argv: Argv) -> Invocation | None:
    entry, arguments = python_entry(argv)
    if entry.startswith("tui_gateway."):
        return Invocation("backend")
    if kind := _OTHER_ENTRIES.get(basename(entry)):
        return Invocation(kind)
    if basename(entry) != "hermes" and entry not in _HERMES_MODULES and not entry.endswith("hermes_cli/main.py"):
        return None
    try:
        options, rest = _ChatOptions().parse_known_args(arguments)
    except ValueError:
        return Invocation("command")
    words = [word for word in rest if not word.startswith("-")]
    if words not in ([], ["chat"]):
        return Invocation(_SERVICES.get(words[0], "command"), options.profile)
    return Invocation("session" if options.query is None else "one-shot", options.profile, options.source)


def is_tui_backend(argv: Argv) -> bool:
    return python_entry(argv)[0].startswith("tui_gateway.")


def is_proxy_command(argv: Argv) -> bool:
    entry, arguments = python_entry(argv)
    # Without `planner`, `hermes mcp serve` is Hermes's own MCP server.
    is_ours = "planner" in arguments or hermes_invocation(argv) is None
    return bool(entry) and is_ours and ("mcp", "serve") in pairwise(arguments) and watched_parent(argv) is None
