"""Reads a shell command's text: whether it is worth trying under confinement, and which files it may run.

The kernel, not this, is what keeps a command from writing.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ...planner.intent.shell import conduct
from ...planner.intent.shell_syntax import MAX_SCRIPT_CHARS, UNKNOWN, parse
from .scope import CREDENTIAL_PATH, IN_A_PACKAGE

SECRET_VARIABLE = r"(?i:KEY|TOKEN|SECRET|PASSW|CREDENTIAL|_DSN|DATABASE_URL)"
_NAMES_A_SECRET_VARIABLE = re.compile(rf"\$\{{?(?=[A-Z_])\w*{SECRET_VARIABLE}")
_SYSTEM_SECRETS = (
    r"^/etc/g?shadow-?$|^/etc/ssh/ssh_host_\w+_key$|^/proc/.+/environ$"
    r"|/(?:gh/hosts\.yml|webhook_subscriptions\.json|bws_cache\.json)$"
    # Where tools, mail programs and browsers keep a login.
    r"|/\.(?:config|cache|huggingface|mozilla|thunderbird)/(?!.*/\.git/)(?:.+/)?(?:(?:\w+[_-])?(?:tokens?|credentials)(?:\.db)?"
    r"|logins\.json|key4\.db|Login Data|Cookies|cookies\.sqlite)$"
    r"|/\.config/(?:gcloud|himalaya|glab-cli|doctl|op|sops)/|/\.local/share/keyrings/"
    r"|/\.(?:authinfo|msmtprc|mbsyncrc|fetchmailrc|xurl|boto|claude\.json)$"
)
# Certificates and installed packages' samples are named like keys, and programs do not start without them.
_PUBLIC = rf"/etc/ssl/certs/|/etc/pki/ca-trust/|/usr/share/ca-certificates/|.*/ssl/(?:ca)?cert\.pem$|{IN_A_PACKAGE}"
_NEEDS_PRIVILEGES = frozenset({"sudo", "su", "doas", "pkexec"})
# Confined, these would leave things out without a word, or never end.
_MISLEADS = frozenset({"htop", "lsof", "netstat", "printenv", "ss"})
_WORD = re.compile(r"""[^\s'"`;&|<>()=:,]+""")
_EXCLUSION = re.compile(r"--exclude(?:-dir)?[= ]\S+")
SCRIPT_NAME = re.compile(r"\.(?:bash|z?sh|py|[cm]?js|ts|rb|pl|php|lua|awk|sql|mk|R)$")
_INTERPRETER = re.compile(r"(?:.*/)?(?:(?:ba|da|z|k)?sh|source|eval|python[\d.]*|node|deno|bun|ruby|perl|php|lua)")
_WRAPPERS = frozenset({"command", "env", "exec", "flock", "nice", "nohup", "sudo", "time", "timeout", "xargs"})
# Programs that run what a file of a fixed name says.
_RECIPES = {
    "make": "Makefile makefile GNUmakefile",
    "just": "justfile Justfile",
    "task": "Taskfile.yml Taskfile.yaml",
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "package.json"),
}

Expand = Callable[[str], Iterable[str]]
"""From a word of a command to the real paths that the shell may take it for."""


def unreadable_pattern(private_folder: str, own_folders: Iterable[str] = ()) -> str:
    """The files that a command cannot open unasked, however it comes by their names.

    An approved workspace's commands may read all that is in its `own_folders`, since tests need the project's `.env`.
    """
    readable = "|".join([_PUBLIC, *(f"{re.escape(folder)}/" for folder in own_folders)])
    return f"(?s)^(?!{readable}).*?(?:{CREDENTIAL_PATH}|{_SYSTEM_SECRETS})|^{re.escape(private_folder)}/"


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


class NamedFiles(NamedTuple):
    run: set[str]
    """The words that, if they name a file, name one that is run."""
    words: set[str]
    """All of its words. A program among them may be run too."""
    folders: list[str]
    """Where it goes, in order."""


def named_files(command: str) -> NamedFiles | None:
    """The files that a command names, or None if only the running shell knows what it runs, as in `bash $SCRIPT`."""
    named = NamedFiles(set(), set(_words(command)), [])
    if len(command) > MAX_SCRIPT_CHARS or "\0" in command:
        return None
    for words in filter(None, parse(command).commands):
        named.run.update(words if words[0] in _WRAPPERS and UNKNOWN in words else words[:1])
        for place, word in enumerate(words):
            operands = [operand for operand in words[place + 1 :] if not operand.startswith("-")]
            if _INTERPRETER.fullmatch(word) or (place, word) == (0, "."):
                module = operands[0].replace(".", "/") if operands and "-m" in words else ""
                named.run.update([f"{module}.py", f"{module}/__main__.py"] if module else operands[:1])
                named.run.update(() if operands else named.words)  # It reads its script from a pipe or a redirection.
                if "-c" in words and word.endswith("sh") and operands:
                    if not (inner := named_files(operands[0])):
                        return None
                    named.run.update(inner.run)
                    named.folders.extend(inner.folders)
            elif word in _RECIPES:
                named.run.update(_RECIPES[word].split())
            if (place, word) in ((0, "cd"), (0, "pushd")) or word in ("-C", "--prefix", "--directory"):
                named.folders.extend(operands[:1])
    return None if UNKNOWN in (*named.run, *named.folders) else named


def _programs(command: str) -> Iterator[str]:
    return (words[0].rpartition("/")[2] for words in parse(command).commands if words)


def _words(command: str) -> Iterator[str]:
    """A command's words: as the shell unquotes them, and roughly, which also finds a name in a script or option."""
    text = _EXCLUSION.sub("", command[: 16 * MAX_SCRIPT_CHARS])
    yield from (word for words in parse(text).commands for word in words[1:])
    yield from _WORD.findall(text)
