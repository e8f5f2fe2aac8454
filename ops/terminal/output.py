"""What commands print. Users' text stays text: nothing here can move a cursor or colour a line."""

import argparse
import json
from typing import Any


def add_command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    """`commands` comes from `add_subparsers`."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    return parser


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=lambda record: record.model_dump()))


def one_line(text: object, width: int | None = None) -> str:
    """Text that is safe in a terminal, with control characters spelled out."""
    line = "".join(c if c.isprintable() else " " if c in "\n\t" else ascii(c)[1:-1] for c in str(text))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def print_lines(*lines: str) -> None:
    for line in lines:
        print(one_line(line))


def report(as_json: bool, value: Any, *lines: str) -> None:
    """Prints a command's result: the value for `--json`, and otherwise the lines."""
    if as_json:
        print_json(value)
    else:
        print_lines(*lines)


def many_lines(text: str) -> str:
    return "\n".join(one_line(line.expandtabs()) for line in text.split("\n"))
