"""Shell commands in a request: between backticks, alone on a line, or after "run"."""

import re
from collections.abc import Iterator

from ..intent import shell
from .file_format import Tag
from .lexicon import Lexicon
from .mentions import is_syllable
from .quoting import Span, blank, overlap, quotations
from .step import Name

MAX_COMMAND_CHARS = 400

_PROSE: tuple[Tag, ...] = ("the", "that", "it", "and", "filler", "question", "inside", "source", "into", "files")
_LINE = re.compile(r"[^\n]+")
_TOKEN = re.compile(r"\S+")


def with_commands(names: list[Name], words: str, lexicon: Lexicon) -> list[Name]:
    """A command takes the place of the names inside it."""
    quotes = quotations(words)
    spans = [span for span in quotes if shell.is_command(words[slice(*span)], quoted=words[span[0] - 1] == "`")]
    is_all_in_backticks = words.count("`") == 2 and words[0] == words[-1] == "`"
    if is_all_in_backticks and shell.is_command(words[1:-1], quoted=True):
        spans = [(1, len(words) - 1)]
    spans = spans or list(_unquoted(words, quotes, lexicon))
    others = [name for name in names if not any(overlap(name.span, span) for span in spans)]
    commands = [Name(span, "command", words[slice(*span)]) for span in spans]
    return sorted([*others, *commands], key=lambda name: name.span)


def _unquoted(words: str, quotes: list[Span], lexicon: Lexicon) -> Iterator[Span]:
    plain = blank(words, quotes)
    for line in _LINE.finditer(plain):
        if len(line[0]) > MAX_COMMAND_CHARS or not shell.names_a_program(line[0]):
            continue
        runs = [line.start() + cue.end + 1 for cue in lexicon.cues(line[0]) if cue.means("run")]
        for start in (line.start(), *runs[:3]):
            end = _end(plain, start, line.end(), lexicon, is_announced=start > line.start())
            text = words[start:end]
            if end > start and shell.is_command(text, quoted=False) and not shell.is_plain_read(text):
                yield start, end
                break


def _end(plain: str, start: int, line_end: int, lexicon: Lexicon, is_announced: bool) -> int:
    """Where prose takes over. "rm is dangerous" holds no command; "run rm a.txt and tell me" does."""
    end = start
    for token in _TOKEN.finditer(plain, start, line_end):
        if token[0].rstrip(".!?").isalpha() and is_syllable(token[0][0]):
            return end
        is_word = token[0].isalpha() and not shell.is_subcommand(token[0])
        if is_word and any(cue.means(*_PROSE) for cue in lexicon.cues(token[0])):
            return end if is_announced else start
        end = token.end()
        if token[0].endswith((",", "?")):
            return end - 1 if is_announced else start
    return end
