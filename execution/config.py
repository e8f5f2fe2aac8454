"""Reads the TOML files that people write."""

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


def load_settings(folder: Path) -> Settings:
    path = folder / "config.toml"
    return load_toml(path, Settings) if path.exists() or path.is_symlink() else Settings()
