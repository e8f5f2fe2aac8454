"""The layered flags. Standard library only: this is all that loads while the layer is off."""

from collections.abc import Mapping

PREFIX = "HERMES_PLANNER_"
NEEDS = {"SHADOW": None, "READ": "SHADOW", "BRAIN": "READ", "WRITE": "READ", "EGRESS": "SHADOW"}
# `run` sets ORDER for the Hermes that it starts.
_VARIABLES = {PREFIX + name for name in (*NEEDS, "ORDER")}
_ON = {"1", "true", "yes", "on"}
_OFF = {"", "0", "false", "no", "off"}


class Flags:
    """The flags of one environment, each in force only inside its outer flag."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._values = {name: environment.get(PREFIX + name, "").strip().lower() for name in NEEDS}
        self._unknown = sorted({name for name in environment if name.startswith(PREFIX)} - _VARIABLES)

    def _is_set(self, name: str) -> bool:
        return self._values[name] in _ON or (name == "WRITE" and self._values[name] == "all")

    def on(self, name: str) -> bool:
        return not self.lacking(name)

    @property
    def gates_all(self) -> bool:
        return self.on("WRITE") and self._values["WRITE"] == "all"

    def in_force(self) -> tuple[str, ...]:
        return tuple(name for name in NEEDS if self.on(name))

    def lacking(self, name: str | None) -> list[str]:
        """The variables that must still be set for a flag to be in force, outermost first."""
        if name is None:
            return []
        return [*self.lacking(NEEDS[name]), *([] if self._is_set(name) else [PREFIX + name])]

    def warnings(self) -> list[str]:
        """Why a variable that was given a value does nothing."""
        found = [f"{name} is not a flag; the flags end in {', '.join(NEEDS)}" for name in self._unknown]
        for name, value in self._values.items():
            if self._is_set(name) and not self.on(name):
                found.append(f"{PREFIX}{name} does nothing without {' and '.join(self.lacking(name))}")
            elif not self._is_set(name) and value not in _OFF:
                found.append(f"{PREFIX}{name}={value} is not understood and counts as off; use 1 or 0")
        return found
