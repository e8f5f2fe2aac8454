"""Tells programs apart by their command lines. A mere mention of a name among the arguments counts for nothing."""

import re
from collections.abc import Sequence
from itertools import pairwise
from posixpath import basename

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
    """Later releases of Hermes start as `python -I -c BOOTSTRAP`."""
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
    """The watchdog of later releases: one beside all of a Hermes's servers, which ends them when its input closes."""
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
