"""Which uses of a program only look. Whatever is not listed here counts as a write."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from .shell_syntax import UNKNOWN

Arguments = Sequence[str]

_WHATEVER_THE_ARGUMENTS = """
    basename cat cd cmp column comm cut df diff dig dirname du echo egrep false fgrep free grep head htop id jq ls
    lsblk lscpu lsof md5sum netstat nl nproc od paste pgrep printenv ps pwd readlink realpath rev seq sha1sum sha256sum
    sleep stat strings tac tail top tr true type uname uptime wc which who whoami zcat zgrep
    : [ test arch b2sum base32 base64 bzcat cal cksum dpkg-query expand expr findmnt fmt fold getconf getent groups
    hexdump iostat join last locale logname lsb_release lsmod lspci lsusb mpstat namei ncal numfmt objdump pidof
    pstree readelf sha224sum sha384sum sha512sum tty ulimit unexpand users vmstat w whereis xzcat zipinfo zstdcat
"""
# The options with which a program writes a file, changes the system or runs another program.
_UNLESS_GIVEN = {
    "date": r"-[uR]*s|--s|\d",
    "fd": r"-[A-Za-z]*[xX]|--exec",
    "fdfind": r"-[A-Za-z]*[xX]|--exec",
    "file": r"-[A-Za-z]*C|--co",
    "find": r"-(?:delete|fprint|fls|ok)",
    "hostname": r"[^-]|-[A-Za-z]*[Fb]|--(?:fi|b)",
    "journalctl": r"--(?:va|ro|fl|sy(?!s)|rel|sm|se|up|cursor-)",
    "printf": r"-v",
    "rg": r"--(?:pre(?!t)|hostname-bin)",
    "sort": r"-[A-Za-z]*o|--(?:o|co)",
    "ss": r"-[A-Za-z]*[KD]|--(?:k|di)",
    "tree": r"-[A-Za-z]*[oR]",
    "yq": r"-[A-Za-z]*[is]|--(?:in|sp)",
}
_SAYS_ITS_VERSION = """
    bash cargo cc clang cmake curl deno g++ gcc go java javac make mypy nginx node npm openssl perl php pnpm psql pytest
    python python3 ruby ruff rustc sqlite3 tar tsc uv yarn
"""
_VERSION_OPTIONS = {"go": "version", "java": "-version", "openssl": "version", "python": "-V", "python3": "-V"}
_VERSION_OPTIONS |= dict.fromkeys(("nginx", "node", "npm", "perl", "php", "pnpm", "ruby", "yarn"), "-v")
_GIT_LOOKS = (
    "blame|cat-file|check-attr|check-ignore|cherry|count-objects|describe|diff|diff-files|diff-index|diff-tree"
    "|for-each-ref|grep|log|ls-files|ls-tree|merge-base|name-rev|range-diff|rev-list|rev-parse|shortlog|show"
    "|show-branch|show-ref|status|version|whatchanged"
)
# With any other word, `branch` and `tag` would make or change one.
_GIT_LISTING = r"-[arv]+|-n\d*|--(?:all|remotes|verbose|show-current|(?:no-)?color|(?:sort|format)=\S+)"
_GIT_FILTER = r"(?:-l|--list|--(?:no-)?(?:merged|contains)|--points-at)(?: [^-\s]\S*)?"
_DOCKER = "diff|images|info|inspect|logs|ps|search|stats|top|version"
_PIP = "freeze|list|show"
_PYTHON = rf"-m (?:pip (?:{_PIP})|json\.tool(?: [^-\s]\S*)?$)"
_NPM = "info|list|ls|outdated|search|view"
# What a program with subcommands may be followed by.
_SUBCOMMANDS = {
    "apt": "list|search|show",
    "brew": "info|list|ls|outdated|search",
    "cargo": "info|search|version",
    "docker": f"(?:(?:compose|container|image|network|system|volume) )?(?:{_DOCKER}|ls|df)",
    "gh": r"status|search|(?:pr|issue|run|repo|release|workflow) (?:list|status|view|diff)",
    "git": rf"(?:{_GIT_LOOKS}|(?:stash|worktree) list|(?:stash|remote|reflog) show"
    r"|remote get-url|submodule status|remote(?: -v)?$|reflog(?: -\S+| \d+)*$"
    r"|config(?: --(?:global|local|system|show-origin))* (?:--get(?:-all|-regexp)?|--list|-l|\w+\.[\w.-]+$)"
    rf"|(?:branch|tag)(?: (?:{_GIT_LISTING}|{_GIT_FILTER}))*$)",
    "command": "-[vV]",
    "dpkg": "-[lLsS]|--(?:list|listfiles|status|search|get-selections|print-architecture)",
    "mount": "$",
    "python": _PYTHON,
    "python3": _PYTHON,
    "unzip": "-[lpvZ]",
    "helm": "get|list|ls|search|show|status|version",
    "kubectl": "describe|diff|get|logs|top|version",
    "npm": _NPM,
    "pip": _PIP,
    "pip3": _PIP,
    "pnpm": _NPM,
    "systemctl": "cat|is-active|is-enabled|is-failed|list-[a-z-]+|show|status",
    "terraform": "show|version|state (?:list|show)",
    "uv": f"pip (?:{_PIP})|(?:python|tool) list",
    "yarn": "info|list|outdated",
    "crontab": "-l$",
}
# The options that may come before a subcommand and only say where it applies. One that ends in = takes a value.
_PLACING_OPTIONS = {
    "git": "-C= --git-dir= --work-tree= --no-pager -P --no-optional-locks --literal-pathspecs",
    "docker compose": "-f= --file= -p= --project-name= --project-directory= --profile=",
    "helm": "-n= --namespace= --kube-context=",
    "kubectl": "-n= --namespace= --context=",
    "npm": "-g --global --prefix=",
    "pnpm": "-g --global -C= --dir=",
    "systemctl": "--user --system --no-pager -l --full -q --quiet",
    "terraform": "-chdir=",
    "yarn": "--cwd=",
}
# These write a file or run a program. Git and others take any start of a long option for the whole.
_ACTING_OPTIONS = ("--output", "--log", "--log-file", "--open-files-in-pager", "--ext-diff")
_SED_PATTERN = r"(?:[^/\\\[]|\\.|\[[^/\\\[\]]++\])*+"
_SED_ADDRESS = rf"(?:\d+|\$|/{_SED_PATTERN}/)"
_SED_REPLACE = rf"s/{_SED_PATTERN}/(?:[^/\\]|\\.)*+/[gipI\d]*+"
_SED_LOOK = re.compile(rf"(?:\s*+(?:{_SED_ADDRESS}(?:,\+?{_SED_ADDRESS})?)?!?(?:[pdq=]|{_SED_REPLACE})\s*+(?:;|$))++")
_AWK_ACTS = re.compile(r"system|[|@]|print.*>", re.DOTALL)


def only_looks(program: str, arguments: Arguments) -> bool:
    if program in _WHATEVER_THE_ARGUMENTS.split():
        return True
    if UNKNOWN in arguments:  # It may turn out to be any option.
        return False
    if program in _SAYS_ITS_VERSION.split() and list(arguments) in (["--version"], [_VERSION_OPTIONS.get(program)]):
        return True
    if option := _UNLESS_GIVEN.get(program):
        return not any(re.match(option, argument) for argument in arguments)
    if subcommand := _SUBCOMMANDS.get(program):
        # In the patterns a space parts two words, so none may stand inside one.
        words = (re.sub(r"\s|^$", "\0", word) for word in from_the_subcommand(program, arguments))
        is_a_look = re.match(rf"--version$|(?:{subcommand})(?: |$)", " ".join(words))
        return bool(is_a_look) and not any(map(_acts, arguments))
    return program in _BY_OPERANDS and _BY_OPERANDS[program](arguments)


def from_the_subcommand(program: str, arguments: Arguments) -> list[str]:
    """The arguments without the options that only say where to act, such as git's `-C shop`."""
    rest, options = list(arguments), _PLACING_OPTIONS.get(program, "").split()
    while rest and ((name := rest[0].partition("=")[0]) in options or f"{name}=" in options):
        del rest[: 1 if name in options or "=" in rest[0] else 2]
    if rest and (group := f"{program} {rest[0]}") in _PLACING_OPTIONS:
        return [rest[0], *from_the_subcommand(group, rest[1:])]
    return rest


def _acts(argument: str) -> bool:
    name = argument.partition("=")[0]
    is_long = len(name) > 2 and any(option.startswith(name) for option in _ACTING_OPTIONS)
    return is_long or name.startswith("--log-") or re.match(r"-[A-Za-z]*O", argument) is not None


def _operands(arguments: Arguments) -> list[str]:
    return [argument for argument in arguments if argument == "-" or not argument.startswith("-")]


def _has_only(options: str, arguments: Arguments) -> bool:
    return all(re.fullmatch(options, argument) for argument in arguments if argument.startswith("-"))


def _sed_looks(arguments: Arguments) -> bool:
    """Whether sed only prints. A script can write files and run commands, so only the plainest pass."""
    given = [script for option, script in pairwise(arguments) if re.fullmatch("-[nEr]*e", option)]
    scripts = given or _operands(arguments)[:1]
    return _has_only("-[nEr]+|-[nEr]*e", arguments) and bool(scripts) and all(map(_SED_LOOK.fullmatch, scripts))


def _tar_looks(arguments: Arguments) -> bool:
    return bool(re.fullmatch("-?[vzjJ]*t[vzjJ]*f", "".join(arguments[:1]))) and _has_only("-", arguments[1:])


def _awk_looks(arguments: Arguments) -> bool:
    return _has_only("-[Fv].*", arguments) and not any(map(_AWK_ACTS.search, _operands(arguments)))


_BY_OPERANDS: dict[str, Callable[[Arguments], bool]] = {
    "sed": _sed_looks,
    "awk": _awk_looks,
    "tar": _tar_looks,
    # Their second operand is where they write.
    "xxd": lambda arguments: len([word for word in _operands(arguments) if not word.isdigit()]) < 2,
    "uniq": lambda arguments: len(_operands(arguments)) < 2,
}
