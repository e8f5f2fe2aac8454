"""Reads a log from its end, at a cost that does not grow with its size."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

from ...policy.secrets.redaction import holds_private_key, holds_secret
from ..sandbox.protocol import Access, Finding, Passage, Skip
from .lines import CUT
from .log_entries import ERROR_MARKS, MAX_LINE_CHARS, TIME, error_in, marked, shortened, shortened_line, starts_entry
from .text import opened

BLOCK_BYTES = 128 << 10
MAX_SEARCHED_BYTES = 16 << 20
MAX_END_CHARS = 2_600
MAX_ERROR_CHARS = 1_800
MAX_ERRORS = 8
MAX_ALIKE = 3
DEFAULT_LINES = 30
# How far above a line its record may start.
_RECORD_BYTES = 16 << 10
_MAX_CANDIDATES = 200
_SEARCH = "a search of {} for words such as error, fatal and panic"
_UNREADABLE = re.compile("[\udc80-\udcff]")
# A crash, or a log emptied under its writer, leaves a run of NULs. Many runs are UTF-16 or no text at all.
_NULS = re.compile("\0+")
_MAX_NUL_RUNS = 2

Shown = Callable[[list[str]], list[str]]
"""From a record's lines to those of them that may be shown."""
_MAX_ENTRIES = 2_000


class LogRecord(NamedTuple):
    start: int
    """In bytes."""
    lines: list[str]


def log_end(path: str, access: Access, lines: int | None, errors: bool, shown: Shown = list) -> Finding:
    """A log's last lines, and the newest errors before them. With `errors`, it goes back until it finds one."""
    with opened(path) as (file, status):  # One descriptor, so a rotation meanwhile cannot mix two files.
        start, block = _block_before(file, status.st_size)
        if not block.strip():
            raise Skip("its last line is too long" if status.st_size > BLOCK_BYTES else "it is empty")
        if len(re.findall(b"\0+", block[-512:])) > _MAX_NUL_RUNS or holds_private_key(block.decode("latin-1")):
            raise Skip("it is binary, or holds a private key")
        excerpt = _Excerpt(shown)
        room = access.max_chars // 3 if lines else min(MAX_END_CHARS, access.max_chars // 6)
        end, reached = excerpt.last(
            _records_backwards(block, start, len(block), _is_timed(block)), lines or DEFAULT_LINES, room
        )
        if not end:
            raise Skip("none of its last lines may be shown")
        found, searched_from = excerpt.errors(file, reached, start, block, access, errors)
    notes = [_span(end, reached, status.st_size)] if reached or excerpt.gaps else []
    if reached:
        search = _SEARCH.format(f"the last {size(status.st_size - searched_from)}" if searched_from else "this file")
        notes.append(
            f"earlier lines are the newest from {search}"
            if excerpt.has_matched
            else f"{search} matched no earlier line, which rules nothing out"
        )
    notes += rotation_notes(path)
    texts = ["[Earlier errors]", *found, "[The end of the log]", *end] if found else end
    return Finding(tuple(Passage(text, path) for text in texts), "; ".join([*notes, *excerpt.gaps]), indivisible=True)


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.{int(unit != 'B' and count < 100)}f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


class _Excerpt:
    """Chooses the records to give, and remembers what it left out of them."""

    def __init__(self, shown: Shown) -> None:
        self._shown = shown
        self.has_matched = False
        self.gaps: dict[str, None] = {}

    def last(self, records: Iterator[LogRecord], count: int, room: int) -> tuple[list[str], int]:
        """The texts of the last records, oldest first, and the offset at which they start."""
        texts: list[str] = []
        reached = 0
        for record in islice(records, 10 * count + _MAX_CANDIDATES):
            text = self._text(record)
            if texts and (count <= 0 or len(text) > room):
                break
            reached = record.start
            if text:
                texts.append(text)
                count, room = count - text.count("\n") - 1, room - len(text) - 1
        return texts[::-1], reached

    def errors(
        self, file: BinaryIO, before: int, start: int, block: bytes, access: Access, go_back: bool
    ) -> tuple[list[str], int]:
        """The newest errors, oldest first, and the offset from which the log was searched."""
        found: list[str] = []
        repeats: Counter[str] = Counter()
        room, limit = min(MAX_ERROR_CHARS, access.max_chars // 10), before - MAX_SEARCHED_BYTES
        while True:
            for seen, record in enumerate(_error_records(block, start, before - start)):
                text, self.has_matched = self._text(record), True
                if len(found) == MAX_ERRORS or (found and len(text) > room) or seen == _MAX_CANDIDATES:
                    return found[::-1], before
                before, kind = record.start, re.sub(r"\d+", "", text)
                repeats[kind] += 1
                if text and repeats[kind] > MAX_ALIKE:
                    self.gaps["left out: older repeats of an error"] = None
                elif text:
                    found.append(text)
                    room -= len(text)
            if found or not (go_back and start) or start < limit or access.out_of_time():
                return found[::-1], start
            before = start
            start, block = _block_before(file, before)
            if not block:
                self.gaps["left out: a very long line"] = None
            if holds_private_key(block.decode("latin-1")):
                block = b""
                self.gaps["left out: what may hold a secret"] = None

    def _text(self, record: LogRecord) -> str:
        if (lines := self._shown(record.lines)) != record.lines:
            self.gaps["left out: lines that may quote a conversation"] = None
        if any(_UNREADABLE.search(line) or len(_NULS.findall(line)) > _MAX_NUL_RUNS for line in lines):
            self.gaps["left out: lines that are not UTF-8"] = None
            lines = [CUT if _UNREADABLE.search(line) or "\0" in line.strip("\0") else line for line in lines]
            if set(lines) <= {CUT}:
                return ""
        kept = shortened(lines)
        text = "\n".join(shortened_line(_NULS.sub(CUT, line)) for line in kept)
        if text == "\n".join(lines):
            return text
        # Judged as it was before the cuts, which could leave half of a secret.
        is_secret = holds_secret("\n".join(kept).replace("\0", ""))
        self.gaps["left out: what may hold a secret" if is_secret else "long entries are cut"] = None
        return "" if is_secret else text


def _block_before(file: BinaryIO, end: int) -> tuple[int, bytes]:
    """Reads the block before an offset, from the start of a record, since half a record cannot be judged."""
    start = max(end - BLOCK_BYTES, 0)
    block = os.pread(file.fileno(), end - start, start)
    if len(block) < end - start:
        raise Skip("it was truncated while it was read")
    block = re.sub(rb"\r(?!\n)", b"\n", block) if b"\r" in block else block  # A progress bar ends its lines so.
    skipped = 0
    if start:
        first = skipped = len(block) - len(block.lstrip(b"\0")) or block.find(b"\n") + 1
        if not 0 < first < len(block):
            return start, b""
        limit, is_timed = min(first + _RECORD_BYTES, len(block)), _is_timed(block)
        while skipped < limit and not starts_entry(_line(block[skipped : skipped + 200]), is_timed):
            skipped = block.find(b"\n", skipped) + 1 or limit
        skipped = skipped if skipped < limit else first
    return start + skipped, block[skipped:]


def _line(raw: bytes) -> str:
    return raw.partition(b"\n")[0].decode(errors="surrogateescape").removeprefix("\ufeff").removesuffix("\r")


def _is_timed(block: bytes) -> bool:
    """Whether its records start with their time. Each of these samples is longer than most tracebacks."""
    return any(TIME.search(part.decode("latin-1")) for part in (block[:2_000], block[-2_000:]))


def _records_backwards(block: bytes, offset: int, end: int, is_timed: bool) -> Iterator[LogRecord]:
    """The records of a block, newest first. A record is a line with those that continue it."""
    lines: list[str] = []
    while end > 0:
        start = block.rfind(b"\n", 0, end - 1) + 1
        lines.append(_line(block[start:end]))
        if not start or starts_entry(lines[-1], is_timed) or len(lines) == _MAX_CANDIDATES:
            yield LogRecord(offset + start, lines[::-1])
            lines = []
        end = start


def _error_records(block: bytes, offset: int, end: int) -> Iterator[LogRecord]:
    """The records of a block that name an error, newest first."""
    lowered, is_timed = marked(block), _is_timed(block)
    marks = {mark: lowered.rfind(mark, 0, end) for mark in ERROR_MARKS if all(byte in lowered for byte in mark)}
    while (at := max(marks.values(), default=-1)) >= 0:
        start = block.rfind(b"\n", 0, at) + 1
        if error_in(_line(block[start : at + MAX_LINE_CHARS])) is not None:
            record = next(_records_backwards(block, offset, _record_end(block, at, end, is_timed), is_timed))
            yield record
            start = min(start, record.start - offset)
        end = start
        marks = {mark: place if place < end else lowered.rfind(mark, 0, end) for mark, place in marks.items()}


def _record_end(block: bytes, inside: int, limit: int, is_timed: bool) -> int:
    end = block.find(b"\n", inside) + 1 or limit
    for _ in range(_MAX_CANDIDATES // 2):  # Any further, and the record would be split below that line.
        if end >= limit or starts_entry(_line(block[end : end + 200]), is_timed):
            break
        end = block.find(b"\n", end) + 1 or limit
    return min(end, limit)


def _span(texts: list[str], start: int, total: int) -> str:
    count = sum(text.count("\n") + 1 for text in texts)
    span = f"the last {count} lines of {size(total)}" if start else f"{count} lines of {size(total)}"
    with suppress(ValueError):
        first, *later = (found[0] for text in texts if (found := TIME.search(text, 0, 80)))
        span += f", {first} to {later[-1] if later else first}"
    return span


def rotated_part(path: str) -> str | None:
    """The file that a log was last rotated to, in which what a person asks about may lie.

    It is the newest of such names as `a.log.1`, `a.log-20260301.gz`, `a.log.old` and `a.2026-03-01.log`.
    """
    folder, name = os.path.split(path)
    (stem, extension), mark = map(re.escape, os.path.splitext(name)), r"[._-](?:\d[\d_.:T-]*|old|bak|prev|previous)"
    pattern = re.compile(
        rf"(?:{stem}{extension}{mark}|{stem}(?:\.\d+|[._-]+(?:\d{{4}}[\d_.:T-]+|old)){extension})(?:\.\w{{2,3}})?"
    )
    with suppress(OSError), os.scandir(folder) as listing:
        parts = [entry for entry in islice(listing, _MAX_ENTRIES) if pattern.fullmatch(entry.name)]
        parts = [part for part in parts if part.is_file(follow_symlinks=False) and part.stat().st_size]
        if parts:
            return max(parts, key=lambda part: (part.stat().st_mtime_ns, part.name == f"{name}.1")).path
    return f"{path}.1" if os.path.isfile(f"{path}.1") and os.path.getsize(f"{path}.1") else None


def rotation_notes(path: str) -> list[str]:
    part = rotated_part(path)
    return [f"the log was rotated, and its earlier lines are in {os.path.basename(part)}"] if part else []
