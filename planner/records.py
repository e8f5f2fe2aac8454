"""The base of every record."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


def explain(error: ValidationError) -> str:
    """Pydantic's findings on one line, without the input, which may hold a secret."""
    findings = []
    for finding in error.errors()[:5]:
        place = ".".join(map(str, finding["loc"]))
        problem = "unknown key" if finding["type"] == "extra_forbidden" else finding["msg"]
        findings.append(f"{place}: {problem.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(findings)
