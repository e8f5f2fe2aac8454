"""Which uses of a program only look. Whatever is not listed here counts as a write."""

import re
from collections.abc import Callable, Sequence

from .shell_syntax import UNKNOWN

Arguments = Sequence[str]

_WHATEVER_THE_ARGUMENTS = """
    basename cat cd cmp column comm cut df diff dig dirname du echo egrep false fgrep free grep head htop id jq ls
    lsblk lscpu lsof md5sum netstat nl nproc od paste pgrep printenv ps pwd readlink realpath rev seq sha1sum sha256sum
    sleep stat strings tac tail top tr true type uname uptime wc which who whoami zcat zgrep
"""
# The options with which a program writes a file, changes the system or runs another program.
_UNLESS_GIVEN = {
    "date": r"-[uR]*s|--s|\d",
    "file": r"-[A-Za-z]*C|--co",
    "find": r"-(?:delete|fprint|fls|ok)",
    "hostname": r"[^-]|-[A-Za-z]*[Fb]|--(?:fi|b)",
    "journalctl": r"--(?:va|ro|fl|sy(?!s)|rel|sm|se|up|cursor-)",
    "printf": r"-v",
    "rg": r"--(?:pre(?!t)|hostname-bin)",
    "sort": r"-[A-Za-z]*o|--(?:o|co)",
    "ss": r"-[A-Za-z]*[KD]|--(?:k|di)",
    "tree": r"-[A-Za-z]*[oR]",
}
_DOCKER = "diff|images|info|inspect|logs|ps|search|stats|top|version"
_PIP = "freeze|list|show"
_NPM = "info|list|ls|outdated|search|view"
# What a program with subcommands may be followed by.
_SUBCOMMANDS = {
    "apt": "list|search|show",
    "brew": "info|list|ls|outdated|search",
    "cargo": "info|search|version",
    "docker": f"(?:(?:compose|container|image|network|system|volume) )?(?:{_DOCKER}|ls|df)",
    "gh": r"status|search|(?:pr|issue|run|repo|release|workflow) (?:list|status|view|diff)",
    "git": r"(?:(?:--no-pager|-C \S+) )*(?:blame|describe|diff|grep|log|ls-files|rev-parse|shortlog|show|status|version"
    r"|(?:stash|worktree) list|(?:stash|remote|reflog) show|config (?:--get|--list|-l)"
    r"|(?:branch|tag|remote|reflog)(?: (?:-[alrv]+|--all|--list|--show-current))*$)",
    "helm": "get|list|ls|search|show|status|version",
    "kubectl": "describe|diff|get|logs|top|version",
    "npm": _NPM,
    "pip": _PIP,
    "pip3": _PIP,
    "pnpm": _NPM,
    "systemctl": r"(?:--user )?(?:cat|is-active|is-enabled|is-failed|list-[a-z-]+|show|status)",
    "terraform": "show|version|state (?:list|show)",
    "uv": f"pip (?:{_PIP})|(?:python|tool) list",
    "yarn": "info|list|outdated",
    "crontab": "-l$",
}
# These write a file or run a program. Git and others take any start of a long option for the whole.
_ACTING_OPTIONS = ("--output", "--log", "--log-file", "--open-files-in-pager", "--ext-diff")
_SED_ADDRESS = r"(?:\d+|\$|/[^/\\\[]*+/)"
_SED_LOOK = re.compile(
    rf"(?:\s*+(?:{_SED_ADDRESS}(?:,\+?{_SED_ADDRESS})?)?!?(?:[pdq=]|s/[^/\\\[]*+/[^/\\]*+/[gipI\d]*+)\s*+(?:;|$))++"
)
_AWK_ACTS = re.compile(r"system|[|@]|print.*>", re.DOTALL)


def only_looks(program: str, arguments: Arguments) -> bool:
    if program in _WHATEVER_THE_ARGUMENTS.split():
        return True
    if UNKNOWN in arguments:  # It may turn out to be any option.
        return False
    if option := _UNLESS_GIVEN.get(program):
        return not any(re.match(option, argument) for argument in arguments)
    if subcommand := _SUBCOMMANDS.get(program):
        is_a_look = re.match(rf"--version$|(?:{subcommand})(?: |$)", " ".join(arguments))
        return bool(is_a_look) and not any(map(_acts, arguments))
    return program in _BY_OPERANDS and _BY_OPERANDS[program](arguments)


def _acts(argument: str) -> bool:
    name = argument.partition("=")[0]
    is_long = len(name) > 2 and any(option.startswith(name) for option in _ACTING_OPTIONS)
    return is_long or name.startswith("--log-") or re.match(r"-[A-Za-z]*O", argument) is not None


def _operands(arguments: Arguments) -> list[str]:
    return [argument for argument in arguments if argument == "-" or not argument.startswith("-")]


def _has_only(options: str, arguments: Arguments) -> bool:
    return all(re.fullmatch(options, argument) for argument in arguments if argument.startswith("-"))


def _sed_looks(arguments: Arguments) -> bool:
    """A script can write files and run commands, so only the plainest are known."""
    return _has_only("-[nEr]+", arguments) and bool(_SED_LOOK.fullmatch("".join(_operands(arguments)[:1])))


def _awk_looks(arguments: Arguments) -> bool:
    return _has_only("-[Fv].*", arguments) and not any(map(_AWK_ACTS.search, _operands(arguments)))


_BY_OPERANDS: dict[str, Callable[[Arguments], bool]] = {
    "sed": _sed_looks,
    "awk": _awk_looks,
    # Its second operand is where it writes.
    "uniq": lambda arguments: len(_operands(arguments)) < 2,
}
