"""Entries for Hermes's memory, as `reflect` lists them."""

from collections.abc import Iterator, Sequence

from ...evals.memories.lesson import Lesson

MAX_RECEIPTS_SHOWN = 3


def memory_lines(proposed: Sequence[Lesson], accepted: Sequence[Lesson]) -> Iterator[str]:
    if proposed:
        yield from ("", "Proposed entries for Hermes's memory (read each; `--accept all` leaves them out)")
    for lesson in proposed:
        yield f"  {lesson.id}  {lesson.file}: {lesson.text}"
        receipts = " ".join(lesson.receipts[:MAX_RECEIPTS_SHOWN]) or "none, as the layer was off"
        yield f"    seen {'once' if lesson.times == 1 else f'{lesson.times} times'}; receipts: {receipts}"
    if accepted:
        yield from ("", "Accepted entries (`reflect --remove ID` takes one out)")
    yield from (f"  {lesson.id}  {lesson.file}: {lesson.text}" for lesson in accepted)
