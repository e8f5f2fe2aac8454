"""The layered flags. Standard library only: this is all that loads while the layer is off."""

from collections.abc import Mapping

PREFIX = "HERMES_PLANNER_"
NEEDS = {"SHADOW": None, "READ": "SHADOW", "BRAIN": "READ", "WRITE": "READ", "EGRESS": "SHADOW"}
_ON = {"1", "true", "yes", "on"}
_OFF = {"", "0", "false", "no", "off"}


class Flags:
    """The flags of one environment, each in force only inside its outer flag."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._values = {name: environment.get(PREFIX + name, "").strip().lower() for name in NEEDS}

    def _is_set(self, name: str) -> bool:
        return self._values[name] in _ON or (name == "WRITE" and self._values[name] == "all")

    def on(self, name: str) -> bool:
        outer = NEEDS[name]
        return self._is_set(name) and (outer is None or self.on(outer))

    @property
    def gates_all(self) -> bool:
        return self.on("WRITE") and self._values["WRITE"] == "all"

    def in_force(self) -> tuple[str, ...]:
        return tuple(name for name in NEEDS if self.on(name))

    def warnings(self) -> list[str]:
        """Why a flag that was given a value does nothing."""
        return [
            f"{PREFIX}{name} does nothing without {PREFIX}{NEEDS[name]}"
            if self._is_set(name)
            else f"{PREFIX}{name}={value} is not understood and counts as off; use 1 or 0"
            for name, value in self._values.items()
            if value not in _OFF and not self.on(name)
        ]
