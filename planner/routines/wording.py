"""Tells when two calls are one call in other words, as `cd x && ./check.sh` and `bash /x/check.sh 2>&1` are."""

import json
import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from ..calls import Call
from ..capabilities.tool_names import KNOWN_READS
from ..intent.shell import conduct

_WORD = re.compile(r"""2>&1|&&|\|\||[;&|\n]|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|'"\\])+|\S""", re.DOTALL)
_JOINERS = frozenset({"&&", "||", ";", "&", "|", "\n"})
# These only show or hide the exit status.
_ENDING = re.compile(r"""(?:\s*(?:\|\| *true|(?:;|\|\||\n) *echo +["']?[\w =:-]*\$\?["']?|;))+\s*$""")
_PLAIN = re.compile(r"""(["']?)((?:~|\$HOME|\$\{HOME\})?[\w./@:+=, -]*)\1""")
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_SOME_HOME = re.compile(r"^/(?:root|(?:home|Users)/[^/]+)(?=/|$)")
_INTERPRETER = re.compile(r"(?:(?:/usr)?/bin/)?(?:(?P<shell>bash|sh)|python3?)")
_FILE_READERS = frozenset({"cat", "head", "tail", "wc"})
_DEFAULTS: dict[str, dict[str, object]] = {
    "read_file": {"offset": 1, "limit": 500},
    "search_files": {
        "path": ".",
        "offset": 0,
        "limit": 50,
        "target": "content",
        "output_mode": "content",
        "context": 0,
    },
}
_WAITS = re.compile(r"\b(?:sleep|wait)\b")
UNKNOWN_HOME = "/~"


class Place(NamedTuple):
    """Where a call is made."""

    directory: str
    start: str
    """The directory that the job starts in."""
    home: str

    def resolve(self, path: str) -> str:
        path = _HOME.sub(lambda _: self.home, path)
        path = _SOME_HOME.sub(UNKNOWN_HOME, path) if self.home == UNKNOWN_HOME else path
        return posixpath.normpath(posixpath.join(self.directory, path))


class Meaning(NamedTuple):
    key: str
    """Equal for every wording of one call."""
    after: Place
    """A `cd` holds for the calls that follow."""
    scripts: tuple[str, ...] = ()
    """The files that it runs."""


def meaning_of(call: Call, place: Place) -> Meaning:
    arguments = call.arguments
    if call.tool != "terminal":
        given = _DEFAULTS.get(call.tool, {}) | {
            name: value for name, value in arguments.items() if value not in (None, "")
        }
        given |= {"path": place.resolve(str(given["path"]))} if "path" in given else {}
        return Meaning(f"{call.tool} {json.dumps(given, sort_keys=True)}", place)
    workdir = arguments.get("workdir")
    meaning = _of_command(call.command, place._replace(directory=place.resolve(str(workdir))) if workdir else place)
    manner = "".join(f" ({name})" for name in ("background", "pty") if arguments.get(name))
    return Meaning(meaning.key + manner, place if workdir else meaning.after, meaning.scripts)


def may_write(call: Call) -> bool:
    """Whether a call may change something. A wait counts too, since what was read before may have changed."""
    return _command_may_write(call.command) if call.tool == "terminal" else call.tool not in KNOWN_READS


@lru_cache(maxsize=1_024)
def _command_may_write(command: str) -> bool:
    return conduct(command).effect != "read" or bool(_WAITS.search(command))


@lru_cache(maxsize=1_024)
def _of_command(command: str, place: Place) -> Meaning:
    if re.search(r"<<|[(`#]", command):  # Where such a command leaves the shell, or what its spaces mean, is not plain.
        return Meaning(f"{place.directory}$ {command.strip()}", place)
    pieces: list[str] = []
    scripts: list[str] = []
    words: list[str] = []
    for word in [*_WORD.findall(_ENDING.sub("", command.strip())), ";"]:
        if word not in _JOINERS:
            words += [word] * (word != "2>&1")
            continue
        if len(words) == 2 and words[0] == "cd" and word in ("&&", ";", "\n") and (to := _plain(words[1])):
            place = place._replace(directory=place.resolve(to))
        elif words:
            text, script = _of_simple_command(words, place, is_piped=pieces[-1:] == ["|"])
            pieces += [text, word.replace("\n", ";")]
            scripts += filter(None, [script])
        words = []
    return Meaning(" ".join(pieces).removesuffix(" ;") or f"cd {place.directory}", place, tuple(scripts))


def _of_simple_command(words: list[str], place: Place, is_piped: bool) -> tuple[str, str | None]:
    """Gives a command's standard wording, with its directory if that matters, and the script that it runs."""
    program, *rest = [plain if (plain := _plain(word)) and " " not in plain else word for word in words]
    script = _plain(words[0]) if "/" in program else None
    runner, file = _INTERPRETER.fullmatch(program), _plain(words[1]) if rest else None
    if runner and file and file[0] != "-" and file.endswith(".py") != bool(runner["shell"]):
        script, rest = file, rest[1:]
    if script:
        script = place.resolve(script)
        # A script is run from its own project or from wherever the job starts, and means the same by both.
        is_usual = place.directory == place.start or script.startswith(place.directory.rstrip("/") + "/")
        names_a_file = any(re.fullmatch(r"[^-/~$].*[./].*", word) for word in rest)
        return " ".join([f"{place.directory}$"] * (names_a_file or not is_usual) + [repr(script), *rest]), script
    if program in _FILE_READERS and all(map(_plain, rest)):
        rest = re.sub(r"(?:^|(?<=\0))-n\0?(?=\d)", "-", "\0".join(rest)).split("\0") if rest else []
        return " ".join([program, *(word if word[0] in "-+" else repr(place.resolve(word)) for word in rest)]), None
    return " ".join([f"{place.directory}$"] * (not is_piped) + [program, *rest]), None


def _plain(word: str) -> str | None:
    """The word without its quotes, if the shell expands nothing in it but the home directory."""
    found = _PLAIN.fullmatch(word)
    is_literal = found and found[1] and (found[2][:1] == "~" or (found[1], found[2][:1]) == ("'", "$"))
    return found[2] if found and not is_literal else None
