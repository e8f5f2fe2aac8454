"""The things that `setup` can change. Each is read and written by name, which makes every change one to undo."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomlkit
from pydantic import JsonValue
from tomlkit.exceptions import TOMLKitError

from ...execution.installed.config_edit import with_item, with_value, without_item
from ...execution.installed.config_file import list_at, value_at
from ...execution.installed.env_file import variables, with_variable
from ...execution.installed.yaml_text import parse
from ...execution.storage.edited_file import EditedFile
from ...execution.storage.home import data_folder
from ...planner.errors import PlannerError
from ...planner.records import Record
from .switches import SWITCHES

VAULT = "brain.vault"
PLUGIN = "planner"
Place = Literal["plugin", "flag", "hermes", "planner", "reaper", "notices", "job"]


class Setting(Record):
    place: Place
    key: str = ""
    """Dotted, in Hermes's config.yaml and in ours. For the plugin it is the list: `disabled`, or else `enabled`."""
    value: JsonValue
    """None stands for not being set. For the plugin, it says whether the list names it."""

    def current(self, home: Path) -> "Setting":
        if self.place in SWITCHES:
            return self.model_copy(update={"value": SWITCHES[self.place].current(home, self.key)})
        document = self.parse(self.file(home).text)
        value = PLUGIN in list_at(document, self._list) if self.place == "plugin" else value_at(document, self.key)
        return self.model_copy(update={"value": value})

    def is_overruled_in(self, managed: Path) -> bool:
        """Whether Hermes's managed scope, which wins over the home's files, gives it another value."""
        if not os.access(_FORMATS[self.place].path(managed), os.R_OK):
            return False
        given = value_at(self.parse(self.file(managed).text), self._list if self.place == "plugin" else self.key)
        return given is not None and self.current(managed) != self

    def file(self, home: Path) -> EditedFile:
        return EditedFile(_FORMATS[self.place].path(home))

    def parse(self, text: str) -> dict[str, Any]:
        return _FORMATS[self.place].parse(text)

    def applied_to(self, text: str) -> str:
        """The text of its file with this setting made."""
        return _FORMATS[self.place].edit(text, self._list if self.place == "plugin" else self.key, self.value)

    def text(self, home: Path) -> str:
        key, value = self.key, self.value
        if self.place in SWITCHES:
            return SWITCHES[self.place].text(home, key, value)
        file = _FORMATS[self.place].path(home)
        if self.place == "plugin":
            return f"{f'add {PLUGIN} to' if value else f'remove {PLUGIN} from'} {self._list} in {file}"
        if value is None:
            return f"remove {key} from {file}"
        if self.place == "flag":
            return f"{key}={value} in {file}"
        return f"{key}{':' if self.place == 'hermes' else ' ='} {json.dumps(value, ensure_ascii=False)} in {file}"

    @property
    def _list(self) -> str:
        return f"plugins.{self.key or 'enabled'}"


def _toml(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text.removeprefix("\ufeff"))
    except TOMLKitError as error:
        raise PlannerError(f"config.toml cannot be edited: {error}; correct the file") from error


def _toml_with(text: str, key: str, value: JsonValue) -> str:
    """The operator's comments and layout stay."""
    document, (section, _, name) = _toml(text), key.rpartition(".")
    table = document.setdefault(section, tomlkit.table()) if section else document
    if value is not None:
        table[name] = value
    else:
        table.pop(name, None)
        if section and not table.as_string().strip():
            del document[section]
    edited = "\ufeff" * text.startswith("\ufeff") + document.as_string()
    # The blank line that stood above a section goes with it.
    return re.sub(r"(?<=\n)\r?\n\Z", "", edited) if section and section not in document else edited


class _Format(NamedTuple):
    path: Callable[[Path], Path]
    parse: Callable[[str], dict[str, Any]]
    edit: Callable[[str, str, Any], str]


_FORMATS: dict[Place, _Format] = {
    "plugin": _Format(
        lambda home: home / "config.yaml",
        parse,
        lambda text, key, is_listed: (with_item if is_listed else without_item)(text, key, PLUGIN),
    ),
    "hermes": _Format(lambda home: home / "config.yaml", parse, with_value),
    # The first release noted an earlier value with its quotes.
    "flag": _Format(
        lambda home: home / ".env",
        variables,
        lambda text, name, value: with_variable(text, name, value and value.strip("\"'")),
    ),
    "planner": _Format(lambda home: data_folder(home) / "config.toml", lambda text: _toml(text).unwrap(), _toml_with),
}
