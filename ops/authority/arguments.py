"""What `promote`, `demote`, `pause` and `resume` share."""

import argparse
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ...execution.authority.promotable import readers
from ...execution.authority.state import Authority
from ...execution.read.catalog import CAPABILITIES
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder, hermes_home, require_folder
from ...planner.capabilities.tool_names import BOOKKEEPING, KNOWN_READS
from ...planner.errors import PlannerError
from ...policy.authority.unasked import UNASKED_READS, is_unasked_read
from ...policy.authority.writes import usual_risk
from ..terminal.output import add_json_option, one_line, print_json

MAX_REASON_CHARS = 2_000
BY_COMMAND = "the operator's command"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", type=_reason, metavar="TEXT", help="why; it goes into the receipt")
    add_json_option(parser)


def authority_folder() -> Path:
    return data_folder(require_folder(hermes_home()))


def is_read(capability: str, authority: Authority, folder: Path) -> bool:
    """Any other name counts as a write, so a slip of the pen is caught before it moves the wrong thing."""
    if capability in KNOWN_READS or capability in authority.rungs or is_unasked_read(capability):
        return True
    if capability in BOOKKEEPING or capability == "think":
        raise PlannerError(f"{capability} stands on no rung: it touches nothing outside the conversation")
    if capability in CAPABILITIES:
        return False
    if capability in (installed := readers(folder)):
        return True
    if meant := get_close_matches(
        capability.strip().lower(), [*CAPABILITIES, *installed, *UNASKED_READS], n=1, cutoff=0.85
    ):
        raise PlannerError(f"no capability is named {capability!r}; did you mean {meant[0]}?")
    if capability.partition(":")[0] in KNOWN_READS or not _may_be_a_tool(capability, folder):
        raise PlannerError(f"no capability is named {capability!r}; `report` lists them, and `pause` stops all reads")
    return False


def _may_be_a_tool(name: str, folder: Path) -> bool:
    """Any plugin can add one. A lone word such as `notes` is more likely a slip, unless a receipt has it."""
    try:
        return "_" in name or usual_risk(name) != "unknown" or any(ReceiptStore(folder).newest_first(name))
    except PlannerError:
        return True


def announce(result: Mapping[str, Any], options: argparse.Namespace) -> int:
    if options.json:
        print_json(result)
        return 0
    print(one_line(result["summary"]) + (f" (receipt {result['receipt']})" if result.get("receipt") else ""))
    for problem in result.get("problems", ()):
        print(f"! {one_line(problem)}")
    return 0


def _reason(text: str) -> str:
    if len(text) > MAX_REASON_CHARS:
        raise argparse.ArgumentTypeError(f"at most {MAX_REASON_CHARS:,} characters")
    return text.strip()
