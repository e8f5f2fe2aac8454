"""The layered flags. Standard library only: this is all that loads while the layer is off."""

import re
from collections.abc import Mapping
from typing import Any

PREFIX = "HERMES_PLANNER_"
NEEDS = {"SHADOW": None, "READ": "SHADOW", "BRAIN": "READ", "WRITE": "READ", "EGRESS": "SHADOW"}
# `run` sets ORDER for the Hermes that it starts.
_VARIABLES = {PREFIX + name for name in (*NEEDS, "ORDER")}
_ON = {"1", "true", "yes", "on"}
_OFF = {"", "0", "false", "no", "off"}
# A BOM at the start of `.env` stays on the first name, read as UTF-8 or as Latin-1.
_BOM = "\ufeffï»¿"
# Docker's `--env-file` passes quotes and comments on.
_AROUND_A_VALUE = " \t\r\n\ufeff\"'`“”‘’"
_COMMENT = re.compile(r"\s#.*", re.DOTALL)


class Flags:
    """The flags of one environment, each in force only inside its outer flag."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        # Sorted, a name with a BOM comes last. It is from `.env`, which overrides the shell.
        given = [
            (name.lstrip(_BOM), _COMMENT.sub("", environment[name]).strip(_AROUND_A_VALUE).lower())
            for name in sorted(environment)
            if name.lstrip(_BOM).startswith(PREFIX)
        ]
        self._values = {name: dict(given).get(PREFIX + name, "") for name in NEEDS}
        self._unknown = {name: value for name, value in given if name not in _VARIABLES}
        self.gates_all = (f"{PREFIX}WRITE", "all") in given
        """That value only narrows, so it needs no other flag."""

    @classmethod
    def of_hermes(cls, environment: Mapping[str, str], config_module: Any) -> "Flags":
        """Hermes's loader drops a first line of `.env` that has a BOM and `export`. Its `load_env` still finds it."""
        try:
            in_file = dict(config_module.load_env())
        except Exception:
            in_file = {}
        return cls({**in_file, **environment})

    def _is_set(self, name: str) -> bool:
        return self._values[name] in _ON or (name == "WRITE" and self._values[name] == "all")

    def on(self, name: str) -> bool:
        return not self.lacking(name)

    @property
    def refusal(self) -> str | None:
        """Why Hermes must not start: the operator may have meant to hold writes."""
        if self._values["WRITE"] not in {*_ON, *_OFF, "all"}:
            return f"{PREFIX}WRITE={self._values['WRITE']!r} is not understood; use all, 1 or 0"
        slip = next((name for name, value in self._unknown.items() if value == "all"), None)
        return f"{slip} is not a flag; to hold writes, set {PREFIX}WRITE=all" if slip and not self.gates_all else None

    def in_force(self) -> tuple[str, ...]:
        return tuple(name for name in NEEDS if self.on(name))

    def lacking(self, name: str | None) -> list[str]:
        """The variables that must still be set for a flag to be in force, outermost first."""
        if name is None:
            return []
        return [*self.lacking(NEEDS[name]), *([] if self._is_set(name) else [PREFIX + name])]

    def warnings(self) -> list[str]:
        """Why a variable that was given a value does nothing. A `refusal` is not among them."""
        found = [f"{name} is not a flag; the flags end in {', '.join(NEEDS)}" for name in self._unknown]
        for name, value in self._values.items():
            if self._is_set(name) and not self.on(name) and value != "all":
                found.append(f"{PREFIX}{name} does nothing without {' and '.join(self.lacking(name))}")
            elif not self._is_set(name) and value not in _OFF and name != "WRITE":
                found.append(f"{PREFIX}{name}={value} is not understood and counts as off; use 1 or 0")
        return found
