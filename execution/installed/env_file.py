"""Edits the text of Hermes's `.env`, a line at a time. Hermes's own functions would rewrite the other lines too."""

import re
from io import StringIO

from ...planner.errors import Refusal


def variables(text: str) -> dict[str, str | None]:
    """The file's variables as Hermes reads them: of two lines for one name, the last counts."""
    return {name: value for name, value, _ in _statements(text) if name}


def with_variable(text: str, name: str, value: str | None) -> str:
    """Changes the line that counts, or adds one. None removes that line."""
    statements = _statements(text)
    parts = [written for _, _, written in statements]
    place = max((place for place, statement in enumerate(statements) if statement[0] == name), default=None)
    if place is None and value is not None:
        line_end = "\r\n" if "\r\n" in text else "\n"
        parts.append(line_end * (text[-1:] not in "\r\n") + f"{name}={value}{line_end}")
    elif place is not None and value is None:
        parts[place] = re.sub(r"[ \t]*\S.*", "", parts[place], count=1, flags=re.DOTALL)
    elif place is not None:
        assignment = rf"""{name}'?[ \t]*(?:=(?:[ \t]*(?:"[^"]*"|'[^']*'|[^\s#]\S*(?:[ \t]+[^\s#]\S*)*))?)?"""
        parts[place] = re.sub(f"'?{assignment}", lambda _: f"{name}={value}", parts[place], count=1)
    edited = "".join(parts)
    if value is not None and variables(edited) != variables(text) | {name: value}:
        raise Refusal(f"cannot set {name} in .env and leave the rest as it is; set it by hand")
    return edited


def _statements(text: str) -> list[tuple[str | None, str | None, str]]:
    """The file's statements, each with its name, value and text. A quoted value can run over many lines."""
    from dotenv.parser import parse_stream  # It comes with Hermes, which reads the file with it.

    body = text.removeprefix("\ufeff")
    found = [(line.key, line.value, line.original.string) for line in parse_stream(StringIO(body, newline=""))]
    return [(None, None, text.removesuffix(body)), *found]
