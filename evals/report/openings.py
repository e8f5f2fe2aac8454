"""Which kinds of read open the operator's turns, and how many of each the layer covers."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...execution.receipts.store import ReceiptStore
from .figures import OpeningKind

TITLE = "Reads that open your turns"
ABOUT = "Covered: the layer briefed them, or planned them and could have. A turn can open with several kinds."
MAX_SHOWN = 15
_KINDS = {
    "read_file": "files",
    "search_files": "searches and listings",
    "read_log": "logs",
    "hermes_log": "Hermes's logs",
    "hermes_script": "jobs' scripts",
    "list_jobs": "the list of jobs",
    "job_output": "a job's output",
    "machine_state": "the machine",
    "git_state": "git",
    "skill_view": "skills",
    "session_search": "earlier conversations",
    "terminal": "other shell commands",
}
_COUNTED = """SELECT capability, count(*), sum(subject = 'covered') FROM misses
    WHERE seq >= :first AND kind = 'opening' GROUP BY capability"""


def recorded_openings(store: ReceiptStore, first: int) -> list[OpeningKind]:
    rows = store.query(_COUNTED, {"first": first})
    return commonest_first(Counter({row[0]: row[1] for row in rows}), Counter({row[0]: row[2] for row in rows}))


def commonest_first(turns: Counter[str], covered: Counter[str]) -> list[OpeningKind]:
    names = sorted(turns, key=lambda name: (-turns[name], name))
    return [OpeningKind(capability=name, turns=turns[name], covered=covered[name]) for name in names]


def opening_rows(kinds: Sequence[OpeningKind]) -> Iterator[tuple[str, str, str, str]]:
    """With the headings first."""
    yield "Kind", "Capability", "Turns", "Covered"
    for kind in kinds[:MAX_SHOWN]:
        name = "".join(filter(str.isprintable, kind.capability[:40]))
        yield _KINDS.get(name, "other"), name, f"{kind.turns:,}", f"{kind.covered:,} ({kind.covered / kind.turns:.0%})"
