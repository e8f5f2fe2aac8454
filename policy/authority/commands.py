"""Which shell commands are worth trying under confinement. The kernel, not this, is what keeps them from writing."""

import re
from collections.abc import Callable, Iterable, Iterator

from ...planner.intent.shell import conduct
from ...planner.intent.shell_syntax import MAX_SCRIPT_CHARS, parse
from .scope import CREDENTIAL_PATH

SECRET_VARIABLE = r"(?i:KEY|TOKEN|SECRET|PASSW|CREDENTIAL|_DSN|DATABASE_URL)"
_NAMES_A_SECRET_VARIABLE = re.compile(rf"\$\{{?(?=[A-Z_])\w*{SECRET_VARIABLE}")
_SYSTEM_SECRETS = (
    r"^/etc/g?shadow-?$|^/etc/ssh/ssh_host_\w+_key$|^/proc/.+/environ$"
    r"|/(?:gh/hosts\.yml|webhook_subscriptions\.json|bws_cache\.json)$"
)
# Certificates and installed packages' samples are named like keys, and programs do not start without them.
_PUBLIC = (
    r"/etc/ssl/certs/|/etc/pki/ca-trust/|/usr/share/ca-certificates/|.*/ssl/(?:ca)?cert\.pem$"
    r"|.*/(?:node_modules|(?:site|dist)-packages)/"
)
_NEEDS_PRIVILEGES = frozenset({"sudo", "su", "doas", "pkexec"})
# Confined, these would leave things out without a word, or never end.
_MISLEADS = frozenset({"htop", "lsof", "netstat", "printenv", "ss"})
_WORD = re.compile(r"""[^\s'"`;&|<>()=:,]+""")
_EXCLUSION = re.compile(r"--exclude(?:-dir)?[= ]\S+")

Expand = Callable[[str], Iterable[str]]
"""From a word of a command to the real paths that the shell may take it for."""


def unreadable_pattern(private_folder: str, own_folders: Iterable[str] = ()) -> str:
    """The files that a command cannot open unasked, however it comes by their names.

    A task's commands may read all that is in its `own_folders`, since its tests need the project's `.env`.
    """
    readable = "|".join([_PUBLIC, *(f"{re.escape(folder)}/" for folder in own_folders)])
    return f"(?s)^(?!{readable}).*?{CREDENTIAL_PATH}|{_SYSTEM_SECRETS}|^{re.escape(private_folder)}/"


def only_reads(command: str, expand: Expand) -> bool:
    looks = conduct(command).effect == "read" and _MISLEADS.isdisjoint(_programs(command))
    return looks and not reaches_further(command, expand)


def reaches_further(command: str, expand: Expand) -> bool:
    """Whether its text already shows that it needs a person's approval."""
    if "\0" in command or "outward" in conduct(command).risks or not _NEEDS_PRIVILEGES.isdisjoint(_programs(command)):
        return True
    is_secret = re.compile(f"{CREDENTIAL_PATH}|{_SYSTEM_SECRETS}").search
    paths = (path for word in dict.fromkeys(_words(command)) for path in expand(word))
    return bool(_NAMES_A_SECRET_VARIABLE.search(command)) or any(map(is_secret, paths))


def _programs(command: str) -> Iterator[str]:
    return (words[0].rpartition("/")[2] for words in parse(command).commands if words)


def _words(command: str) -> Iterator[str]:
    """As the shell unquotes them, and roughly, which finds a name in a redirection, an option or a script too."""
    text = _EXCLUSION.sub("", command[: 16 * MAX_SCRIPT_CHARS])
    yield from (word for words in parse(text).commands for word in words[1:])
    yield from _WORD.findall(text)
