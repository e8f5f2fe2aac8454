"""The base of every record."""

from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from .calls import Call

# Pydantic speaks of Python's types, and people write TOML and JSON.
_PLAIN_WORDS = {"tuple_type": "Input should be a list, in brackets", "model_type": "Input should be a table of keys"}


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class _CallTable(Record):
    capability: str
    arguments: dict[str, str | int] = {}


def _as_call(given: object) -> Call:
    return given if isinstance(given, Call) else Call(*vars(_CallTable.model_validate(given)).values())


StoredCall = Annotated[
    Call,
    PlainValidator(_as_call),
    PlainSerializer(lambda call: {"capability": call.tool, "arguments": dict(call.arguments)}),
]
"""A `Call` in a record. It is written as a table of `capability` and `arguments`."""


def explain(error: ValidationError, hint: Callable[[str], str] = lambda key: "") -> str:
    """Pydantic's findings on one line, without the input, which may hold a secret."""
    findings = []
    for finding in error.errors()[:5]:
        place = ".".join(map(str, finding["loc"]))
        kind = finding["type"]
        problem = f"unknown key{hint(place)}" if kind == "extra_forbidden" else _PLAIN_WORDS.get(kind, finding["msg"])
        findings.append(f"{place}: {problem.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(findings)
