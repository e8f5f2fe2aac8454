"""The one store for small state: versioned JSON files. `reap` uses it, so it loads no pydantic."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ...planner.errors import PlannerError
from .home import make_private
from .text_files import replace_file

_VERSION = 1

_Record = TypeVar("_Record")


def save_record(path: Path, record: Any) -> None:
    """Stores the fields of a dataclass, a named tuple or a dict."""
    fields = record._asdict() if hasattr(record, "_asdict") else getattr(record, "__dict__", record)
    make_private(path.parent)
    replace_file(path, json.dumps({"version": _VERSION, **fields}))


def load_record(path: Path, build: Callable[..., _Record], remedy: str) -> _Record | None:
    """Calls `build`, which is usually a class, with the stored fields as keywords. None if there is no such file."""
    try:
        fields = json.loads(path.read_bytes())
        if fields.pop("version") > _VERSION:
            raise PlannerError(f"{path} is from a newer release; upgrade hermes-planner")
        return build(**fields)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise PlannerError(f"cannot read {path}: {error}; {remedy}") from error
