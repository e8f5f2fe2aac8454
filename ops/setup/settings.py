"""The things that `setup` can change. Each is read and written by name, which makes every change one to undo."""

import json
import os
import re
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import JsonValue
from tomlkit.exceptions import TOMLKitError

from ...execution.installed import script_jobs
from ...execution.installed.config_edit import with_item, with_value, without_item
from ...execution.installed.config_file import list_at, value_at
from ...execution.installed.cron import read_jobs
from ...execution.installed.env_file import variables, with_variable
from ...execution.installed.hermes_command import lasting_command
from ...execution.installed.yaml_text import parse
from ...execution.storage.home import data_folder
from ...execution.storage.text_files import EditedFile
from ...planner.errors import PlannerError
from ...planner.records import Record
from ..reaper import schedule
from ..reaper.health import schedule_file

VAULT = "brain.vault"
NOTICES = "planner-notices"
_PLUGIN = "planner"
_FILES = {"plugin": "config.yaml", "hermes": "config.yaml", "flag": ".env"}


class Setting(Record):
    """A value in one of the files, a schedule of ours (`reaper`, `notices`), or whether a `job` of Hermes's runs."""

    place: Literal["plugin", "flag", "hermes", "planner", "reaper", "notices", "job"]
    key: str = ""
    """Dotted, in Hermes's config.yaml and in ours. For the plugin it is the list: `disabled`, or else `enabled`."""
    value: JsonValue
    """None stands for not being set. For the plugin, it says whether the list names it."""

    @property
    def is_in_a_file(self) -> bool:
        return self.place in (*_FILES, "planner")

    def current(self, home: Path) -> "Setting":
        value: object
        if self.place == "reaper":
            value = schedule_file(home).exists()
        elif self.place == "notices":
            value = next((str(job.deliver) for job in read_jobs(home) if job.script == f"{NOTICES}.sh"), None)
        elif self.place == "job":
            value = next((job.enabled for job in read_jobs(home) if job.id == self.key), None)
        else:
            document = self.parse(self.file(home).text)
            value = _PLUGIN in list_at(document, self._key) if self.place == "plugin" else value_at(document, self.key)
        return self.model_copy(update={"value": value})

    def switch(self, home: Path) -> None:
        """Makes a setting that is in no file."""
        if self.place == "job":
            script_jobs.set_enabled(home, self.key, bool(self.value))
        elif self.place == "notices" and self.value:
            command = [*lasting_command(home), "report", "--notices"]
            script_jobs.install(home, NOTICES, command, "every 60m", str(self.value))
        elif self.place == "notices":
            script_jobs.uninstall(home, NOTICES)
        elif self.value:
            schedule.install(home, [])
        else:
            schedule.remove(home)

    def is_overruled_in(self, managed: Path) -> bool:
        """Whether Hermes's managed scope, which wins over the home's files, gives it another value."""
        if not os.access(self._path(managed), os.R_OK):
            return False
        return value_at(self.parse(self.file(managed).text), self._key) is not None and self.current(managed) != self

    def file(self, home: Path) -> EditedFile:
        return EditedFile(self._path(home))

    def parse(self, text: str) -> dict[str, Any]:
        if self.place == "planner":
            return _toml(text).unwrap()
        return variables(text) if self.place == "flag" else parse(text)

    def applied_to(self, text: str) -> str:
        """The text of its file with this setting made."""
        if self.place == "plugin":
            return (with_item if self.value else without_item)(text, self._key, _PLUGIN)
        if self.place == "flag":  # The first release noted an earlier value with its quotes.
            return with_variable(text, self.key, None if self.value is None else str(self.value).strip("\"'"))
        return (with_value if self.place == "hermes" else _toml_with)(text, self.key, self.value)

    def text(self, home: Path) -> str:
        """The change in words."""
        key, value, file = self._key, self.value, self._path(home)
        match self.place:
            case "reaper":
                return f"hermes-planner reap --{'install' if value else 'remove'}-cron"
            case "job":
                return f"hermes cron {'resume' if value else 'pause'} {key}"
            case "notices":
                job = f"the Hermes cron job {NOTICES}"
                return f"add {job}, which calls no model and delivers to {value}" if value else f"remove {job}"
            case "plugin":
                return f"{f'add {_PLUGIN} to' if value else f'remove {_PLUGIN} from'} {key} in {file}"
        if value is None:
            return f"remove {key} from {file}"
        if self.place == "flag":
            return f"{key}={value} in {file}"
        return f"{key}{':' if self.place == 'hermes' else ' ='} {json.dumps(value, ensure_ascii=False)} in {file}"

    @property
    def _key(self) -> str:
        return f"plugins.{self.key or 'enabled'}" if self.place == "plugin" else self.key

    def _path(self, home: Path) -> Path:
        return home / _FILES[self.place] if self.place in _FILES else data_folder(home) / "config.toml"


def _toml(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text.removeprefix("\ufeff"))
    except TOMLKitError as error:
        raise PlannerError(f"config.toml cannot be edited: {error}; correct the file") from error


def _toml_with(text: str, key: str, value: JsonValue) -> str:
    """Sets or removes a key of config.toml, and keeps the operator's comments and layout."""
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
