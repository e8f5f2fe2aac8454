"""Whether a text is a shell command, and what it does. What is not understood counts as a write."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..capabilities.record import Effect, Risk
from .shell_reads import from_the_subcommand, only_looks
from .shell_syntax import UNKNOWN, parse


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_LOOKS = _set("""
    awk cat cut date df diff dig du echo file find free grep head hostname htop id journalctl jq ls lsblk lscpu lsof
    netstat nproc ps pwd rg sed sha256sum sort ss stat tail top tree uname uniq uptime wc which whoami
""")
_DESTROYS = _set("dd kill killall pkill reboot rm rmdir shred shutdown truncate unlink")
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
_WRAPPERS = _set("env nice nohup sudo time timeout xargs")
# The options of a wrapper that take no value and change nothing.
_PLAIN_OPTION = re.compile(r"-[0rp]+|-[nLP]\d+|-I\{\}|\d+[smh]?")
_FIND_RUNS = _set("-exec -execdir -ok -okdir")
_SYSTEM_FOLDER = re.compile(r"^(?:/usr)?/s?bin/")
_MAX_NESTING = 8

_SHELL_MARK = re.compile(r"\s--?[A-Za-z0-9]|\s[|>]|&&|\s&\s")
_FORCED = _set("--hard --force --force-with-lease --delete -D")
_DESTROYING_OPTIONS = {"find": "-delete", "crontab": "-r"}
_SENDS = re.compile(r"-[dFT]$|--data|--form|--upload|(?:-X)?(?:POST|PUT|PATCH|DELETE)$")


class Conduct(NamedTuple):
    effect: Effect
    risks: tuple[Risk, ...] = ()


def names_a_program(text: str) -> bool:
    return not _PROGRAMS.isdisjoint(text.split())


def is_subcommand(word: str) -> bool:
    return any(word in words for words in _SUBCOMMANDS.values())


def is_command(text: str, quoted: bool) -> bool:
    """Whether a text starts with a known program, in a way that a sentence would not."""
    program, *arguments = _words(text) or [""]
    program = _SYSTEM_FOLDER.sub("", program) if arguments else program
    if program in _TOOLS:
        return bool(arguments) and (quoted or _subcommand(program, arguments) is not None)
    if program in _ALSO_WORDS:
        is_given_a_path = program in ("head", "tail", "python", "node", "bash", "sh") and "." in "".join(arguments[:1])
        return bool(arguments) and (quoted or is_given_a_path or bool(_SHELL_MARK.search(text)))
    return program in _PROGRAMS and (bool(arguments) or not quoted)


def is_plain_read(text: str) -> bool:
    """Whether a command is a plain `cat`, `ls` or `grep`, which the layer's own reads can answer."""
    if text.split()[0] not in ("cat", "ls", "grep"):
        return False
    # Prose such as "cat Noor's notes" is no valid shell, and no command either.
    if not any(mark in text for mark in ";&|<>`("):
        return True
    script = parse(text)
    return script.only_runs_them and len(script.commands) == 1


def conduct(command: str, depth: int = 0) -> Conduct:
    """A command's effect and risks, which are those of its worst part."""
    script = parse(command.removeprefix("$ "))
    parts = [part for words in script.commands for part in _parts(words, depth)]
    looks = script.only_runs_them and bool(parts) and all(part.effect == "read" for part in parts)
    risks = sorted({risk for part in parts for risk in part.risks}, reverse=True)
    return Conduct("read" if looks else "write", tuple(risks))


def _parts(words: list[str], depth: int) -> Iterator[Conduct]:
    """The conduct of a program, and of each that it is told to run."""
    if not words or depth > _MAX_NESTING:
        yield Conduct("write")
        return
    program, arguments = _SYSTEM_FOLDER.sub("", words[0]), words[1:]
    if program in _WRAPPERS:
        start = next((place for place, word in enumerate(arguments) if not _PLAIN_OPTION.fullmatch(word)), 0)
        known = next((place for place, word in enumerate(arguments) if word in _PROGRAMS | _WRAPPERS), start)
        if program == "nohup" or known != start:
            yield Conduct("write")
        yield from _parts(arguments[known:] + [UNKNOWN] * (program == "xargs"), depth + 1)
    elif program == "find" and (runs := [place for place, word in enumerate(words) if word in _FIND_RUNS]):
        end = next((place for place in range(runs[0], len(words)) if words[place] in (";", "+")), len(words))
        yield from _parts([UNKNOWN if word == "{}" else word for word in words[runs[0] + 1 : end]], depth + 1)
        yield from _parts(words[: runs[0]] + words[end + 1 :], depth + 1)
    elif program in ("bash", "sh") and arguments[1:] and arguments[0] == "-c":
        yield conduct(arguments[1], depth + 1)
    else:
        yield _conduct_of(program, arguments)


def _words(command: str) -> list[str]:
    """Splits a command into words, only roughly, since the text may as well be prose."""
    words = command.removeprefix("$ ").replace(";", " ; ").split()
    while words and (words[0] in ("sudo", "time", "nohup", "xargs") or "=" in words[0]):
        del words[0]
    return words


def _subcommand(program: str, arguments: list[str]) -> str | None:
    """What kind of thing a subcommand does. For `docker compose` and `git stash` the next word tells."""
    arguments = from_the_subcommand(program, arguments) or [""]
    kinds = [kind for word in arguments[:2] for kind, words in _SUBCOMMANDS.items() if word in words]
    is_group = arguments[0] in ("compose", "stash", "remote")
    return None if not kinds else kinds[-1] if is_group else kinds[0]


def _conduct_of(program: str, arguments: list[str]) -> Conduct:
    kind = _subcommand(program, arguments) if program in _TOOLS else None
    risks: dict[Risk, bool] = {
        "outward": _reaches_out(program, kind, arguments),
        "destructive": _destroys(program, kind, arguments),
    }
    found = tuple(risk for risk, applies in risks.items() if applies)
    return Conduct("read" if only_looks(program, arguments) and not found else "write", found)


def _reaches_out(program: str, kind: str | None, arguments: list[str]) -> bool:
    uploads = program == "curl" and any(map(_SENDS.match, arguments))
    return program in _REACHES_OUT or kind == "publishes" or uploads


def _destroys(program: str, kind: str | None, arguments: list[str]) -> bool:
    if program in _DESTROYS or kind == "destroys" or _DESTROYING_OPTIONS.get(program) in arguments:
        return True
    is_forced = program in _TOOLS | _REACHES_OUT and not _FORCED.isdisjoint(arguments)
    return is_forced or (kind == "publishes" and "-f" in arguments)
