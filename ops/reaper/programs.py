"""Tells programs apart by their command lines. A mere mention of a name among the arguments counts for nothing."""

import argparse
import re
from collections.abc import Sequence
from itertools import pairwise
from posixpath import basename
from typing import Literal, NamedTuple, NoReturn

from ...policy.secrets.redaction import MASK, redact

Argv = Sequence[str]

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?", re.IGNORECASE)
_BOOTSTRAP = re.compile(r"^from ([\w.]+) import main$|runpy\.run_module\('([\w.]+)'", re.MULTILINE)
_LANGUAGE_SERVER = re.compile(
    r".*(language[-_]?server|langserver|lsp|-ls)(\.\w+)?"
    r"|gopls|rust-analyzer|clangd|intelephense|nixd|zls|jdtls|svelteserver|haskell-language-server-.*"
)
# Language servers that show only in the arguments of the program that runs them.
_HOSTED_LANGUAGE_SERVER = re.compile(
    r"java .*(org\.eclipse\.jdt\.ls|org\.javacs\.kt)|julia .*using LanguageServer"
    r"|pwsh .*Start-EditorServices|prisma .*language-server"
)
# These run the program that their first argument names.
_LAUNCHERS = re.compile(r"node(js)?|bun|(ba|da)?sh|dart|gleam")
_RUNS_AS = {"npx": "npm", "uvx": "uv"}
_BROWSER = re.compile(
    r"(google-)?chrom(e|ium)(-\w+)*|firefox(-\w+)?|(microsoft-|ms)edge(-\w+)?|brave(-browser)?"
    r"|vivaldi(-\w+)?|opera|librewolf|epiphany|x-www-browser|sensible-browser|xdg-open"
)
_AUTOMATED = re.compile(r"(^| )--?(headless|enable-automation|remote-debugging-pipe|juggler-pipe|marionette)\b")
_SECRET_OPTION = re.compile(r"-[\w-]*(key|token|secret|pass(word|wd|phrase)?|-pat|-auth|credentials?)", re.IGNORECASE)
_OPTION_AND_VALUE = re.compile(rf"""(?<!\S)({_SECRET_OPTION.pattern}[ =]+)("[^"]*"|'[^']*'|\S+)""", re.IGNORECASE)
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


def is_python(program: str) -> bool:
    return bool(_PYTHON.fullmatch(basename(program)))


def python_entry(argv: Argv) -> tuple[str, Argv]:
    """The script or module that a Python runs, and its arguments. Nothing for any other program."""
    words = iter(argv[1:] if is_python(argv[0]) else ())
    for word in words:
        if word.endswith(("/execution/launch.py", "/ops/system/launch.py")):
            next(words, "")  # Ours is followed by an import path, and then by what it runs.
        elif not word.startswith("-"):
            return word, tuple(words)
        elif re.fullmatch(r"-[A-Za-z]*m", word):
            return next(words, ""), tuple(words)
        elif re.match(r"-[bBdEiIOPqsSuv]*c", word):
            return _launched(next(words, ""), tuple(words)) if "-I" in argv[1:3] else ("", ())
        elif word in ("-W", "-X"):
            next(words, "")
    return "", ()


def _launched(code: str, arguments: Argv) -> tuple[str, Argv]:
    """The module and arguments behind `python -I -c BOOTSTRAP`, as later releases of Hermes start."""
    found = _BOOTSTRAP.search(code)
    if found and len(arguments) > 1 and arguments[0] == "--run-module":
        return arguments[1], arguments[2:]
    return (found[1] or found[2], arguments) if found else ("", ())


def watched_parent(argv: Argv) -> int | None:
    """For the watchdog that 0.19.0 puts around each MCP server, the pid of the Hermes that started it."""
    entry, arguments = python_entry(argv)
    if basename(entry) not in ("mcp_stdio_watchdog.py", "tools.mcp_stdio_watchdog"):
        return None
    return next((int(value) for name, value in pairwise(arguments) if name == "--ppid" and value.isdecimal()), None)


def is_death_supervisor(argv: Argv) -> bool:
    """Whether it is the one watchdog that later releases keep beside all of a Hermes's servers."""
    return basename(python_entry(argv)[0]) in ("mcp_death_supervisor.py", "tools.mcp_death_supervisor")


def server_command(argv: Argv) -> tuple[str, ...]:
    """An MCP server's command without the watchdog around it."""
    is_wrapped = watched_parent(argv) is not None and "--" in argv
    return tuple(argv[argv.index("--") + 1 :] if is_wrapped else argv)


def is_read_worker(argv: Argv) -> bool:
    return is_python(argv[0]) and "--call" in argv and any(word.endswith("/execution/launch.py") for word in argv)


def program_name(argv: Argv) -> str:
    """For an interpreter, the name of its script or module."""
    program = python_entry(argv)[0] or argv[0]
    return basename(argv[1] if len(argv) > 1 and _LAUNCHERS.fullmatch(basename(program)) else program)


def is_run_of(argv: Argv, configured: Argv) -> bool:
    """Whether a command line comes from that entry of `mcp_servers`, after `npx` or `uvx` has rewritten it."""
    program, *arguments = configured
    program = _RUNS_AS.get(basename(program), basename(program))
    # Launchers drop their own options, and the value of a `${VAR}` is unknown here.
    telling = [word for word in arguments if not word.startswith("-") and "${" not in word]
    runs_anything = is_python(program) or _LAUNCHERS.fullmatch(program) or program in _RUNS_AS.values()
    if runs_anything and not telling:
        return False
    line = f" {' '.join(argv).strip()} "
    first_words = [*line.split()[:2], *argv[:2]]
    # With more arguments, it is the server's program in another role, such as `--daemon`.
    last = arguments[-1] if arguments else program
    ends_alike = not argv[-1].startswith("-") if "${" in last else line.endswith((f" {last} ", f"/{last} "))
    return program in map(basename, first_words) and ends_alike and all(f" {word} " in line for word in telling)


def is_language_server(argv: Argv) -> bool:
    name = program_name(argv)
    return bool(_LANGUAGE_SERVER.fullmatch(name) or _HOSTED_LANGUAGE_SERVER.match(" ".join([name, *argv[1:]])))


def is_browser(name: str) -> bool:
    return bool(_BROWSER.fullmatch(name))


def is_automated(argv: Argv) -> bool:
    # Chromium rewrites its command line as one string.
    return bool(_AUTOMATED.search(" ".join(argv)))


def shown(argv: Argv) -> str:
    """A command line that is fit to print and to store: servers are often given their keys as arguments."""
    words = [MASK if _SECRET_OPTION.fullmatch(before) else word for before, word in pairwise(["", *argv])]
    # `sh -c` and npm have the option and its value inside one word.
    return redact(_OPTION_AND_VALUE.sub(rf"\1{MASK}", " ".join(words)))[:500]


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
