"""The things that `setup` can change. Each is read and written by name, which makes every change one to undo."""

import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomlkit
from pydantic import JsonValue
from tomlkit.exceptions import TOMLKitError

from ...execution.hermes.config_file import is_enabled, read_config
from ...execution.hermes.env_file import store_flag, stored_flag
from ...execution.storage.atomic import replace_file
from ...execution.storage.home import data_folder, make_private
from ...planner.errors import PlannerError
from ...planner.records import Record
from ..reaper import schedule, state
from ..system.hermes_command import run_hermes

VAULT = "brain.vault"
Place = Literal["plugin", "flag", "hermes", "planner", "reaper"]


class Setting(Record):
    place: Place
    key: str = ""
    value: JsonValue
    """None stands for not being set."""

    def current(self, home: Path) -> "Setting":
        return self.model_copy(update={"value": _PLACES[self.place].read(home, self.key)})

    def write(self, home: Path) -> None:
        """Hermes's commands and functions do not say when they fail, so the result is read back."""
        said = _PLACES[self.place].write(home, self.key, self.value)
        if str(self.current(home).value).strip("\"'") != str(self.value).strip("\"'"):
            raise PlannerError(
                f"this did not take effect: {self.text(home)}" + (f"; Hermes said: {said}" if said else "")
            )

    def text(self, home: Path) -> str:
        key, value = self.key, self.value
        if self.place in ("plugin", "hermes"):
            return " ".join(["hermes", *_command(self.place, key, value)])
        if self.place == "reaper":
            return f"hermes-planner reap --{'install' if value else 'remove'}-cron"
        file = home / ".env" if self.place == "flag" else _config(home)
        if value is None:
            return f"remove {key} from {file}"
        return (
            f"{key}={value} in {file}"
            if self.place == "flag"
            else f"{key} = {tomlkit.item(value).as_string()} in {file}"
        )


def _command(place: Place, key: str, value: JsonValue) -> list[str]:
    if place == "plugin":
        return (
            ["plugins", "enable", "planner", "--no-allow-tool-override"] if value else ["plugins", "disable", "planner"]
        )
    return ["config", "unset", key] if value is None else ["config", "set", key, str(value)]


def _config(home: Path) -> Path:
    return data_folder(home) / "config.toml"


def _nested(table: Any, key: str) -> Any:
    return reduce(lambda inner, name: inner.get(name) if isinstance(inner, dict) else None, key.split("."), table)


def _document(home: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(_config(home).read_bytes().decode("utf-8-sig") if _config(home).exists() else "")
    except TOMLKitError as error:
        raise PlannerError(f"{_config(home)} cannot be edited: {error}; correct the file") from error


def _write_planner(home: Path, key: str, value: JsonValue) -> None:
    """The operator's comments and layout stay."""
    document, (section, _, name) = _document(home), key.rpartition(".")
    table = document.setdefault(section, tomlkit.table()) if section else document
    if value is not None:
        table[name] = value
    else:
        table.pop(name, None)
        if section and not table.as_string().strip():
            del document[section]
    text = document.as_string()
    if section and section not in document:  # The blank line that stood above it goes too.
        text = re.sub(r"(?<=\n)\r?\n\Z", "", text)
    if text.strip():
        make_private(_config(home).parent)
        replace_file(_config(home).resolve(), text)
    else:
        _config(home).unlink(missing_ok=True)


def _write_reaper(home: Path, _: str, value: JsonValue) -> None:
    if value:
        schedule.install(home, [])
    else:
        schedule.remove(home)


class _Access(NamedTuple):
    read: Callable[[Path, str], JsonValue]
    write: Callable[[Path, str, Any], str | None]


_PLACES: dict[Place, _Access] = {
    "plugin": _Access(
        lambda home, _: is_enabled(read_config(home)),
        lambda home, key, value: run_hermes(home, *_command("plugin", key, value))[1],
    ),
    "hermes": _Access(
        lambda home, key: _nested(read_config(home), key),
        lambda home, key, value: run_hermes(home, *_command("hermes", key, value))[1],
    ),
    "flag": _Access(stored_flag, store_flag),
    "planner": _Access(lambda home, key: _nested(_document(home).unwrap(), key), _write_planner),
    "reaper": _Access(lambda home, _: state.path_of(home, "schedule").exists(), _write_reaper),
}
