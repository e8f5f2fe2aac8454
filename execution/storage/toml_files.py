"""Reads the TOML files that people write."""

import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from ...planner.errors import PlannerError
from ...planner.records import Record, explain
from ...policy.settings.config import Settings

MAX_TOML_BYTES = 1 << 20
Shape = TypeVar("Shape", bound=Record)


class ConfigError(PlannerError):
    pass


def load_toml(path: Path, shape: type[Shape]) -> Shape:
    try:
        if not path.is_file() or path.stat().st_size > MAX_TOML_BYTES:
            raise ConfigError(f"{path} must be a regular file of at most 1 MiB")
        return shape.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error, partial(_key_meant, shape))}; correct or remove that") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, OSError) as error:
        raise ConfigError(f"{path}: {error}; correct the file") from error


def _key_meant(shape: type[Record], key: str) -> str:
    """A hint for a key that is misspelt, or that stands in the wrong table."""
    from difflib import get_close_matches

    tables = dict(_keys(shape))
    table, _, name = key.rpartition(".")
    close = sorted(get_close_matches(name.lower(), tables, cutoff=0.7), key=lambda other: tables[other] != table)
    if not close or table not in tables.values():
        return ""
    own = tables[close[0]]
    place = "" if own == table else f", under [{own}]" if own else ", above the first [table]"
    return f" (did you mean {close[0]}{place}?)"


def _keys(shape: type[Record], table: str = "") -> Iterator[tuple[str, str]]:
    """Each key, with its table."""
    for name, field in shape.model_fields.items():
        yield name, table
        if isinstance(field.annotation, type) and issubclass(field.annotation, Record):
            yield from _keys(field.annotation, name)


def toml_files(folder: Path) -> list[Path]:
    """The TOML files of a folder, in any letter case and without an editor's hidden ones."""
    return sorted(folder.glob("[!.]*.[tT][oO][mM][lL]"))


def load_optional(path: Path, shape: type[Shape]) -> Shape:
    """Reads a file, or gives the defaults if there is none. A dangling link or a closed folder is an error."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return shape()
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}; check its folder and that folder's owner") from error
    return load_toml(path, shape)


def load_settings(folder: Path) -> Settings:
    return load_optional(folder / "config.toml", Settings)
