"""What a command line of Hermes's starts: a chat, a service, or a command that ends by itself."""

import argparse
from itertools import pairwise
from typing import Literal, NamedTuple, NoReturn

from .programs import Argv, python_entry, watched_parent

Kind = Literal[
    "session", "gateway", "dashboard", "serve", "cron", "kanban", "one-shot", "backend", "command", "proxy", "unknown"
]

_MAIN_ENTRIES = ("hermes", "hermes_cli", "hermes_cli.main", "hermes_cli/main.py")
_SERVICES: dict[str, Kind] = {
    "gateway": "gateway",
    "dashboard": "dashboard",
    "serve": "serve",
    "cron": "cron",
    "kanban": "kanban",
    "acp": "backend",
}
_OTHER_ENTRIES: dict[str, Kind] = {
    "hermes-acp": "backend",
    "acp_adapter.entry": "backend",
    "hermes-agent": "one-shot",
    "hermes-gateway": "gateway",
    "gateway.run": "gateway",
    "gateway/run.py": "gateway",
}


class Invocation(NamedTuple):
    kind: Kind
    profile: str | None = None
    source: str | None = None
    """The name under which its conversations are stored, if it chose one."""
    may_be_a_chat: bool = False
    """Set where the arguments leave that open."""


class _ChatOptions(argparse.ArgumentParser):
    """Enough of Hermes's options to find its subcommand. An unknown option's value passes for one, which spares."""

    def __init__(self) -> None:
        super().__init__(add_help=False)
        self.add_argument("-q", "--query", "-z", "--oneshot", dest="query")
        self.add_argument("-p", "--profile")
        self.add_argument("--source")
        self.add_argument("-m", "--model", "--provider", "-t", "--toolsets", "-s", "--skills")
        self.add_argument("--image", "--max-turns", "--usage-file")
        self.add_argument("-c", "--continue", "-r", "--resume", dest="title", nargs="?")
        self.add_argument("-Q", "-v", "-w", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def hermes_invocation(argv: Argv) -> Invocation | None:
    entry, arguments = python_entry(argv)
    if is_tui_backend(argv):
        return Invocation("backend")
    for name, kind in _OTHER_ENTRIES.items():
        if _is_entry(entry, name):
            return Invocation(kind)
    return _main_invocation(arguments) if any(_is_entry(entry, name) for name in _MAIN_ENTRIES) else None


def _is_entry(entry: str, name: str) -> bool:
    return entry == name or entry.endswith(f"/{name}")


def _main_invocation(arguments: Argv) -> Invocation:
    try:
        options, rest = _ChatOptions().parse_known_args(arguments)
    except ValueError:
        return Invocation("command")
    words = [word for word in rest if not word.startswith("-")]
    if words in ([], ["chat"]):
        return Invocation("session" if options.query is None else "one-shot", options.profile, options.source)
    if words[0] in _SERVICES:
        return Invocation(_SERVICES[words[0]], options.profile)
    # Hermes takes the words after `-c` or `-r` for one title, unless they name a subcommand.
    may_be_a_chat = options.title is not None and options.query is None
    return Invocation("command", options.profile, options.source, may_be_a_chat)


def is_tui_backend(argv: Argv) -> bool:
    return python_entry(argv)[0].startswith("tui_gateway.")


def is_proxy_command(argv: Argv) -> bool:
    entry, arguments = python_entry(argv)
    # Without `planner`, `hermes mcp serve` is Hermes's own MCP server.
    is_ours = "planner" in arguments or hermes_invocation(argv) is None
    return bool(entry) and is_ours and ("mcp", "serve") in pairwise(arguments) and watched_parent(argv) is None
