"""Lessons from the reasons that the operator gave for rejecting a write."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from ...execution.receipts.receipt import Receipt
from ...execution.receipts.store import ReceiptStore
from .lesson import Lesson, is_plain

_REJECTED = """SELECT receipt FROM entries WHERE phase = 'close' AND instr(body, '"outcome":"rejected"')
    ORDER BY seq DESC LIMIT 500"""
# "no" and "not now" teach nothing. A script without spaces says as much in fewer characters.
_SAYS_SOMETHING = re.compile(r"\w+\W+\w+\W+\w|[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af].{3}")


def rejection_lessons(store: ReceiptStore) -> Iterator[Lesson]:
    by_reason: dict[str, list[Receipt]] = defaultdict(list)
    for receipt in (store.find(id) for (id,) in store.query(_REJECTED)):
        reason = " ".join(str(receipt.stored.get("result") or "").split())
        # An order ends as `rejected` too, and its result is our own account of why.
        if receipt.decision == "reject" and _SAYS_SOMETHING.search(reason):
            by_reason[reason].append(receipt)
    for reason, receipts in by_reason.items():
        text = f'Rejected {_subject(receipts[0])}, saying: "{reason}"'
        yield Lesson.of("rejection", "USER.md", text, [reason], [receipt.id for receipt in receipts], [])


def _subject(receipt: Receipt) -> str:
    """Never a file's content, nor more of a command than its first words."""
    arguments = receipt.stored.get("arguments")
    given = arguments if isinstance(arguments, dict) else {}
    if start := re.match(r"[\w./-]+(?: [a-z-]+(?= |$))?", str(given.get("command", ""))):
        return f"a `{start[0]}` command" if is_plain(start[0]) else "a command"
    path = str(given.get("path", ""))
    path = os.path.relpath(path, cwd) if path.startswith(f"{(cwd := receipt.stored.get('cwd'))}/") else path
    if path and " " not in path and is_plain(path):
        return f"a change to {path}"
    return f"a {receipt.capability} call" if is_plain(receipt.capability) else "a call"
