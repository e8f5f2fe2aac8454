"""Reads the TOML files that people write."""

import os
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from ..planner.errors import PlannerError
from ..planner.records import Record, explain
from ..policy.settings import Settings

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
        raise ConfigError(f"{path}: {explain(error)}; correct or remove that") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, OSError) as error:
        raise ConfigError(f"{path}: {error}; correct the file") from error


def load_optional(path: Path, shape: type[Shape]) -> Shape:
    """The defaults where there is no such file. A dangling link is an error, not an absence."""
    return load_toml(path, shape) if os.path.lexists(path) else shape()


def load_settings(folder: Path) -> Settings:
    return load_optional(folder / "config.toml", Settings)
