"""The base of every record."""

from collections.abc import Callable

from pydantic import BaseModel, ConfigDict, ValidationError

# Pydantic speaks of Python's types, and people write TOML and JSON.
_PLAIN_WORDS = {"tuple_type": "Input should be a list, in brackets", "model_type": "Input should be a table of keys"}


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


def explain(error: ValidationError, hint: Callable[[str], str] = lambda key: "") -> str:
    """Pydantic's findings on one line, without the input, which may hold a secret."""
    findings = []
    for finding in error.errors()[:5]:
        place = ".".join(map(str, finding["loc"]))
        kind = finding["type"]
        problem = f"unknown key{hint(place)}" if kind == "extra_forbidden" else _PLAIN_WORDS.get(kind, finding["msg"])
        findings.append(f"{place}: {problem.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(findings)
