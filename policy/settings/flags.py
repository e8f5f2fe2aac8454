"""The layered flags. Standard library only: this is all that loads while the layer is off.

A flag that is written in a way that Hermes does not load, such as `hermes_planner_write: all`, is a slip. A slip takes
effect where it narrows, and never opens anything.
"""

import re
from collections.abc import Mapping
from difflib import get_close_matches

PREFIX = "HERMES_PLANNER_"
NEEDS = {"SHADOW": None, "READ": "SHADOW", "BRAIN": "READ", "WRITE": "READ", "EGRESS": "SHADOW"}
# `run` sets this for the Hermes that it starts. It needs no flag, so no `.env` can turn that gate off.
ORDER_VARIABLE = f"{PREFIX}ORDER"
_WRITE = f"{PREFIX}WRITE"
_VARIABLES = {ORDER_VARIABLE, *(PREFIX + name for name in NEEDS)}
_ON = {"1", "true", "yes", "on"}
_OFF = {"0", "false", "no", "off"}
# A BOM at the start of `.env` stays on the first name, read as UTF-8 or as Latin-1.
_BOM = "\ufeffï»¿"
# Docker's `--env-file` passes quotes and comments on. The last two are what is left of curly quotes in UTF-16.
_AROUND_A_VALUE = " \t\r\n\ufeff\"'`“”‘’;,\x1c\x1d"
_COMMENT = re.compile(r"(?:^|\s)#.*", re.DOTALL)
_PLAIN_LINE = re.compile(r"\s*(?:export\s+)?(?P<name>\w+)\s*=(?P<value>.*)")
# The syntax of YAML, JSON, systemd or another shell.
_FOREIGN_LINE = re.compile(
    r"\W*(?:(?:export|set\w*|env\w*)\W+(?:\w{1,2} )?)?(?P<name>\w[\w.-]*)[\"']?[\s:=：＝]+(?P<value>.*)", re.IGNORECASE
)
# What `>>` makes of a file that does not end in a newline: a flag after another's value, or at the end of a comment.
_APPENDED = re.compile(rf"(?:[^#=]*=[^#]*|.*#.*[a-z0-9.])(?<![{{$])(?P<name>{PREFIX}\w+)=(?P<value>\S*)")


def flags_in_env_file(content: bytes) -> dict[str, str]:
    """The planner's variables in a `.env`, and no others. The name of a slip has the number of its line after it."""
    found = {}
    # Without its NULs, ASCII in UTF-16 is ASCII. Hermes reads such a file too.
    for number, raw in enumerate(content.replace(b"\0", b"").splitlines(), 1):
        line = raw.decode("utf-8-sig", errors="ignore")
        uncommented = _COMMENT.sub("", line)
        plain = _PLAIN_LINE.match(uncommented)
        # Hermes expands `${NAME}`, and the environment has the result.
        if plain and _variable_meant(plain["name"]) and "${" not in plain["value"]:
            found[plain["name"]] = plain["value"].strip()
        for slip in (None if plain else _FOREIGN_LINE.match(uncommented), _APPENDED.match(line)):
            if slip and _variable_meant(slip["name"]):
                found[f"{slip['name']} (.env, line {number})"] = slip["value"]
    return found


class Flags:
    """The flags of one environment, each in force only inside its outer flag."""

    def __init__(self, environment: Mapping[str, str], env_file: bytes = b"") -> None:
        """Reads the environment and `.env`, of which Hermes drops some lines, such as one with a BOM and `export`."""
        in_file = _cleaned(flags_in_env_file(env_file))
        self._given = in_file | _cleaned(environment)
        stated = [(_variable_meant(name), value) for name, value in (*self._given.items(), *in_file.items())]
        self._turned_off = {variable for variable, value in stated if value in _OFF}
        self.gates_all = (_WRITE, "all") in stated
        """That value only narrows, so it needs no other flag."""

    def on(self, name: str) -> bool:
        return not self.lacking(name)

    def is_turned_off(self, name: str) -> bool:
        """Whether a value turns it off, which is more than being unset."""
        return PREFIX + name in self._turned_off

    def in_force(self) -> tuple[str, ...]:
        return tuple(name for name in NEEDS if self.on(name))

    def lacking(self, name: str | None) -> list[str]:
        """The variables that must still be set for a flag to be in force, outermost first."""
        if name is None:
            return []
        return [*self.lacking(NEEDS[name]), *([] if self._is_set(PREFIX + name) else [PREFIX + name])]

    @property
    def refusal(self) -> str | None:
        """Why Hermes must not start: the operator may have meant to hold writes."""
        for name, value in self._given.items():
            variable = _variable_meant(name)
            if variable == _WRITE and value not in {*_ON, *_OFF, "", "all"} and (name == _WRITE or not self.gates_all):
                return f"{name}={value!r} is not understood; set {_WRITE} to all, 1 or 0"
            if variable not in _VARIABLES and value == "all" and not self.gates_all:
                return f"{name} is not a flag; to hold writes, set {_WRITE}=all"
        return None

    def warnings(self) -> list[str]:
        """Why a variable does not do what it seems to. A `refusal` is not among them."""
        found = [self._warning(name, value) for name, value in self._given.items() if name != ORDER_VARIABLE]
        return list(filter(None, found))

    def _warning(self, name: str, value: str) -> str | None:
        variable = _variable_meant(name)
        if variable not in _VARIABLES:
            return f"{name} is not a flag; the flags end in {', '.join(NEEDS)}"
        if name != variable:
            narrows = value in _OFF or (variable, value) == (_WRITE, "all")
            effect = f"is taken as {variable}={value}" if narrows else "opens nothing"
            return f"{name} {effect}; write it as {variable}=VALUE, on a line of its own"
        if value in _ON and self._is_set(name) and (lacking := self.lacking(name.removeprefix(PREFIX))):
            return f"{name} does nothing without {' and '.join(lacking)}"
        if value not in {*_ON, *_OFF, ""} and name != _WRITE:
            return f"{name}={value} is not understood and counts as off; use 1 or 0"
        return None

    def _is_set(self, variable: str) -> bool:
        value = self._given.get(variable)
        return (value in _ON or (variable, value) == (_WRITE, "all")) and variable not in self._turned_off


def _cleaned(variables: Mapping[str, str]) -> dict[str, str]:
    # Sorted, a name with a BOM comes last. It is from `.env`, which overrides the shell.
    return {
        name.lstrip(_BOM): _COMMENT.sub("", variables[name]).strip(_AROUND_A_VALUE).lower()
        for name in sorted(variables)
        if _variable_meant(name)
    }


def _variable_meant(name: str) -> str | None:
    """The proper spelling of a name that is meant for the planner, whether or not there is such a flag."""
    spelled = re.sub(r"[-._]+", "_", name.lstrip(_BOM).partition(" ")[0]).upper()
    if spelled.startswith(PREFIX):
        return spelled
    # A name with something before it, such as OLD_, was switched off on purpose.
    close = get_close_matches(spelled, _VARIABLES, 1, cutoff=0.9) if spelled.startswith("H") else []
    return close[0] if close else None
