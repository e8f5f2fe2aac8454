"""What a shell command does, as far as its words tell. An unknown one counts as a write."""

import re
from typing import NamedTuple

from ..capabilities import Effect, Risk


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_LOOKS = _set("""
    awk cat cut date df diff dig du echo file find free grep head hostname htop id journalctl jq ls lsblk lscpu lsof
    netstat nproc ps pwd rg sed sha256sum sort ss stat tail top tree uname uniq uptime wc which whoami
""")
_DESTROYS = _set("dd kill killall mkfs pkill reboot rm rmdir shred shutdown truncate unlink")
_REACHES_OUT = _set("rsync scp ssh")
_CHANGES = _set("""
    bash chgrp chmod chown cp crontab curl gzip ln make mkdir mv mypy node npx pytest python python3 ruff sh tar tee
    touch tox unzip wget zip
""")
# These take a subcommand, which says what they do.
_TOOLS = _set("apt apt-get brew cargo docker gh git helm kubectl npm pip pip3 pnpm systemctl terraform uv yarn")
_SUBCOMMANDS: dict[str, frozenset[str]] = {
    "looks": _set("""
        --version blame describe diff freeze get images info inspect is-active list list-units log logs ls ls-files
        outdated ps reflog rev-parse search show stats status version
    """),
    "destroys": _set("autoremove clean delete destroy down drop kill prune purge remove restore rm rmi uninstall"),
    "publishes": _set("publish push"),
    "changes": _set("""
        add apply branch build checkout cherry-pick ci clone commit compose disable enable exec fetch init install
        merge mv pull rebase reload remote reset restart revert run stash start stop switch sync tag test up update
        upgrade
    """),
}
_PROGRAMS = _LOOKS | _DESTROYS | _REACHES_OUT | _CHANGES | _TOOLS
# Alone, or before a plain word, these are everyday language.
_ALSO_WORDS = _set("""
    bash cat curl cut date dd diff dig echo file find free grep head id kill ln make node ps python reboot sh shred
    shutdown sort ss stat tail tar tee top touch tree truncate unlink unzip which zip
""")
_WRAPPERS = _set("sudo time nohup xargs")

_QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"")
_SEPARATOR = re.compile(r"&&|\|\|?|;|\$\(|`|\s-exec(?:dir)?\s")
_REDIRECT = re.compile(r">>?(?![>&]|\s*/dev/null)")
_SHELL_MARK = re.compile(r"\s--?[A-Za-z0-9]|\s[|>]|&&")
_FORCED = _set("--hard --force --force-with-lease --delete -D")
_DESTROYING_OPTIONS = {"find": "-delete", "crontab": "-r"}
_WRITING_OPTIONS = {
    "sed": re.compile(r"-[A-Za-z]*i|--in-place"),
    "awk": re.compile(r"-i"),
    "find": re.compile(r"-delete|-fprint|-ok"),
    "sort": re.compile(r"-o|--output"),
    "date": re.compile(r"-s|--set"),
    "journalctl": re.compile(r"--vacuum|--rotate"),
}
_SENDS = re.compile(r"-[dFT]$|--data|--form|--upload|(?:-X)?(?:POST|PUT|PATCH|DELETE)$")


class Conduct(NamedTuple):
    effect: Effect
    risks: tuple[Risk, ...] = ()


def names_a_program(text: str) -> bool:
    return not _PROGRAMS.isdisjoint(text.split())


def is_subcommand(word: str) -> bool:
    return any(word in words for words in _SUBCOMMANDS.values())


def is_command(text: str, quoted: bool) -> bool:
    """It opens with a known program, in a way that a sentence would not."""
    program, *arguments = _words(text) or [""]
    if program in _TOOLS:
        return bool(arguments) and (quoted or _subcommand(arguments) is not None)
    if program in _ALSO_WORDS:
        is_given_a_path = program in ("head", "tail", "python", "node", "bash", "sh") and "." in "".join(arguments[:1])
        return bool(arguments) and (quoted or is_given_a_path or bool(_SHELL_MARK.search(text)))
    return program in _PROGRAMS and (bool(arguments) or not quoted)


def is_plain_read(text: str) -> bool:
    """The layer's own reads can answer it."""
    return text.split()[0] in ("cat", "ls", "grep") and not _SEPARATOR.search(text) and not _REDIRECT.search(text)


def conduct(command: str) -> Conduct:
    """That of its worst part."""
    bare = _QUOTED.sub("''", command)
    parts = [_conduct_of(words) for part in _SEPARATOR.split(bare) if (words := _words(part))]
    writes = bool(_REDIRECT.search(bare)) or any(part.effect == "write" for part in parts)
    risks = sorted({risk for part in parts for risk in part.risks}, reverse=True)
    return Conduct("write" if writes else "read", tuple(risks))


def _words(command: str) -> list[str]:
    words = command.removeprefix("$ ").split()
    while words and (words[0] in _WRAPPERS or "=" in words[0]):
        del words[0]
    return words


def _subcommand(arguments: list[str]) -> str | None:
    """`docker compose down` and `git stash list` are told by their second word."""
    kinds = [kind for word in arguments[:2] for kind, words in _SUBCOMMANDS.items() if word in words]
    is_group = arguments[0] in ("compose", "stash", "remote")
    return None if not kinds else kinds[-1] if is_group else kinds[0]


def _conduct_of(words: list[str]) -> Conduct:
    program, *arguments = words
    kind = _subcommand(arguments) if program in _TOOLS and arguments else None
    risks: dict[Risk, bool] = {
        "outward": _reaches_out(program, kind, arguments),
        "destructive": _destroys(program, kind, arguments),
    }
    found = tuple(risk for risk, applies in risks.items() if applies)
    edits = program in _WRITING_OPTIONS and any(map(_WRITING_OPTIONS[program].match, arguments))
    looks = (program in _LOOKS and not edits) or kind == "looks" or words in (["git", "branch"], ["crontab", "-l"])
    return Conduct("read" if looks and not found else "write", found)


def _reaches_out(program: str, kind: str | None, arguments: list[str]) -> bool:
    uploads = program == "curl" and any(map(_SENDS.match, arguments))
    return program in _REACHES_OUT or kind == "publishes" or uploads


def _destroys(program: str, kind: str | None, arguments: list[str]) -> bool:
    if program in _DESTROYS or kind == "destroys" or _DESTROYING_OPTIONS.get(program) in arguments:
        return True
    is_forced = program in _TOOLS | _REACHES_OUT and not _FORCED.isdisjoint(arguments)
    return is_forced or (kind == "publishes" and "-f" in arguments)
