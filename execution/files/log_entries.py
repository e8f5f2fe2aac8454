"""What an entry of a log is: where it starts, whether it names an error, and which of its lines matter most."""

import re

from .lines import CUT

MAX_ENTRY_LINES = 18
MAX_LINE_CHARS = 400
TIME = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d(?::\d\d)?|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d"
    r"|\d\d/[A-Z][a-z]{2}/\d{4}(?::\d\d){3}|(?<=\b[IWEF])(?:\d{4}){1,2} \d\d:\d\d:\d\d"
)
_CONTINUES = re.compile(
    r"[ \t]|Traceback \(|Caused by|During handling|The above exception|[\w.$]+(?:Error|Exception)\b|$"
    r"|goroutine \d|created by |\[signal |[\w/-]+\.[\w./*()\[\]-]+\(.*\)$"  # Go
)
# Found with `bytes.rfind`, which is many times faster than a pattern. `error_in` then judges the line.
ERROR_MARKS = (
    b"err", b"exception", b"traceback", b"fatal", b"crit", b"panic", b"fail", b"killed", b"segfault", b"emerg",
    b"severe", b"out of memory", b'" 50', b'l":5', b'l":6', b'l": 5', b'l": 6', b"core dumped", b"segmentation",
    b"[ftl]", b's":50', b's":"e"', b's":"f"',
    *map(str.encode, ("шибка", "ШИБКА", "错误", "오류")),
)  # fmt: skip
# glog gives the level as one letter before the date, which no fixed mark can find.
# A pattern that starts with one fixed letter is sought several times faster than one that starts with either.
_LETTER_LEVELS = [re.compile(letter + rb"\d{4}(?:\d{4})? \d\d:") for letter in (b"E", b"F")]
_ERROR = re.compile(
    r"""(?<![\w/.-])(?<!\b0[ ])(?<!\bno[ ])
        (?i:error|fatal|crit|critical|panic|panicked|failed|failure|killed|segfault|traceback|exception)
        (?![\w/-])(?!"?[=:][ ]?(?:0|null|None|false)\b) | [A-Za-z](?:Error|Exception)\b
      | (?<![\w/])(?:ERR(?:OR?)?|FATAL|CRIT(?:ICAL)?|SEVERE|EMERG(?:ENCY)?)(?![\w/=]|\.\w)
      | \[(?:err|emerg)\] | level=err\b | "level":[ ]?(?:[56]0\b|"err") | "err":[ ]?(?:\{[ ]?"|"[^"])
      | \[FTL\] | ^fail: | "s":"[EF]" | "status":50\d\b | \b[EF](?:\d{4}){1,2}[ ]\d\d:
      | HTTP/[\d.]+"[ ]50\d\b | (?i:out[ ]of[ ]memory|segmentation[ ]fault|core[ ]dumped|\bошибка\b) | 错误 | 오류""",
    re.VERBOSE,
)
_COLOUR = re.compile(r"(?:\x1b|\\u001b|#033)\[[\d;?]*[A-Za-z]")
# A log in JSON holds a program's line ends and tabs so.
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_FRAME = re.compile(r"\s+(?:at |File \")")


def starts_entry(line: str, is_timed: bool) -> bool:
    """Whether a line starts an entry. In a log whose entries start with their time, only such a line does."""
    plain = _COLOUR.sub("", line[:200])
    return bool(TIME.search(plain, 0, 80)) if is_timed else not _CONTINUES.match(plain)


def marked(block: bytes) -> bytes:
    """Lowers a block so that `ERROR_MARKS` can be sought in it. Every byte keeps its place."""
    for pattern in _LETTER_LEVELS:
        block = pattern.sub(lambda level: b"err".ljust(len(level[0])), block)
    # "errors=0" can stand on every line, and judging each would cost more than all else.
    return block.lower().replace(b"errors", b"      ")


def error_in(line: str) -> int | None:
    """Where the line names an error, if it does."""
    found = _ERROR.search(_COLOUR.sub(lambda code: " " * len(code[0]), _ESCAPED_SPACE.sub("  ", line)))
    return found.start() if found else None


def shortened(lines: list[str]) -> list[str]:
    """Cuts a long entry to its two ends and its errors, since Python, Go and Java each put the cause elsewhere."""
    if len(lines) <= MAX_ENTRY_LINES:
        return lines
    named = [n for n, line in enumerate(lines) if error_in(line) is not None and not _FRAME.match(line)]
    causes = [
        n for n, line in enumerate(lines) if line.startswith("Caused by") or (n in named and line[0] not in " \t")
    ]
    causes = [*causes[-3:], *causes[:2]]
    last = range(len(lines) - 1, -1, -1)
    below = [n + offset for offset in (1, 2, 3, 4) for n in causes[-1:-4:-1] + causes[:1] if n + offset < len(lines)]
    best_first = dict.fromkeys([0, *causes, *named[-1:], *last[:5], *below, *last])
    kept, result = set(list(best_first)[:MAX_ENTRY_LINES]), list[str]()
    for n, line in enumerate(lines):
        result += [line] if n in kept else [CUT] * (n - 1 in kept)
    return result


def shortened_line(line: str) -> str:
    """Cuts a long line to its start, and the part that names an error if that comes later."""
    if len(line) <= MAX_LINE_CHARS:
        return line
    at, half = error_in(line) or 0, MAX_LINE_CHARS // 2
    if at < MAX_LINE_CHARS - half // 2:
        return f"{line[:MAX_LINE_CHARS]} {CUT}"
    start = at - half // 4
    return f"{line[:half]} {CUT} {line[start : start + half]}" + f" {CUT}" * (start + half < len(line))
