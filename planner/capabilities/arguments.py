"""The pydantic model that checks a capability's arguments."""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, cast, get_type_hints

from pydantic import create_model

from ..records import Record


@cache
def model_of(arguments: type) -> type[Record]:
    """The built-in readers declare theirs as dataclasses, which keeps pydantic out of every worker."""
    if not is_dataclass(arguments):
        return cast(type[Record], arguments)
    types = get_type_hints(arguments)
    declared: dict[str, Any] = {field.name: (types[field.name], field) for field in fields(arguments)}
    return create_model(arguments.__name__, __base__=Record, **declared)
