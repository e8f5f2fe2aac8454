"""What a request spells out: paths, globs, identifiers, quotations, addresses and shell commands."""

import re
from collections.abc import Iterator

from ..evidence import Entry
from ..intent import shell
from ..prefetch.workspace import EXTENSIONS, Workspace, extension
from .clause import Name
from .file_format import Tag
from .lexicon import Lexicon
from .mentions import Spelling, addresses, cut, is_path_shaped, is_syllable, line_suffix, spellings
from .quoting import Span, blank, overlap, quotations

_PLAIN_WORD = re.compile(r"[A-Z]?[^\W_A-Z]*")
# Hermes's own way to name a file, which it leaves in the message where it does not attach the file.
_REFERENCE = re.compile(r"@(?:file|folder):([\"'`]?)$")
_GLOB = re.compile(r"[^\s]*\*[^\s]*")
_ROOTED = re.compile(r"~$|(?:~|\.\.?|\$HOME)/|/[A-Za-z0-9_.]|\.[a-z][\w.-]+$")
_HYPHENATED_KIND = re.compile(r"\.(\w+)-[^\W\d]+$")
_IDENTIFIER = re.compile(
    r"[A-Za-z_][\w.]*_[\w.]*|_\w+|[a-z]{2,}(?:[A-Z][a-z0-9]+)+|(?:[A-Z][a-z0-9]+){2,}|TODOs?|FIXMEs?", re.ASCII
)
_SINGULARS = {"TODOs": "TODO", "FIXMEs": "FIXME"}
# `.py` stands for all such files, but `.env` is a name.
_KINDS_OF_FILE = EXTENSIONS - {"env"}
# Products, not files.
_LIBRARIES = frozenset({"node.js", "next.js", "nuxt.js", "vue.js", "react.js", "three.js", "d3.js", "express.js"})
MAX_COMMAND_CHARS = 400

_PROSE: tuple[Tag, ...] = ("the", "that", "it", "and", "filler", "question", "inside", "source", "into", "files")
_LINE = re.compile(r"[^\n]+")
_TOKEN = re.compile(r"\S+")


def find_names(words: str, workspace: Workspace) -> list[Name]:
    """The names in a request, in order. One of several words takes the place of those inside it."""
    names: list[Name] = []
    for name in sorted(_all_names(words, workspace), key=lambda name: (name.span[0], -name.span[1])):
        if not names or name.span[0] >= names[-1].span[1]:
            names.append(name)
    return names


def _all_names(words: str, workspace: Workspace) -> Iterator[Name]:
    for start, end in addresses(words):
        address = words[start:end]
        if address.startswith("file:"):  # On another host, so neither a page nor a file here.
            continue
        yield Name((start, end), "url" if address.startswith(("http", "www.")) else "email", address)
    for spelling in spellings(words):
        if _is_a_plain_word(words, spelling):
            continue
        if name := _existing(words, spelling, workspace) or _unknown(words, spelling):
            yield name


def _is_a_plain_word(words: str, spelling: Spelling) -> bool:
    """Whether a spelling is an ordinary word. Telling so is much quicker than trying each kind of name."""
    start, end = max(spelling.cuts, key=lambda span: span[1] - span[0]) if spelling.others else spelling.span
    is_called = words.startswith("()", spelling.span[1])
    may_be_a_reference = words.endswith(":", 0, start)
    return not (spelling.quoted or is_called or may_be_a_reference) and bool(_PLAIN_WORD.fullmatch(words, start, end))


def _existing(words: str, spelling: Spelling, workspace: Workspace) -> Name | None:
    """The name of an entry that exists. A bare word is left to the words around it, which say if a file is meant."""
    for span in sorted(spelling.cuts, key=lambda span: span[0] - span[1]):
        text = cut(words, span)
        is_surely_a_path = is_path_shaped(text) or _reference(words, span) is not None
        entries = workspace.matches(text) if is_surely_a_path or spelling.quoted else []
        if entries := entries or _module(text, workspace):
            # "docs" in quotation marks may be a word to search for.
            if entries[0].kind == "folder" and not is_surely_a_path and words[span[0] - 1] != "`":
                return None
            return _path(words, span, text, tuple(entries))
    return None


def _reference(words: str, span: Span) -> re.Match[str] | None:
    return _REFERENCE.search(words, max(span[0] - len('@folder:"'), 0), span[0])


def _module(text: str, workspace: Workspace) -> list[Entry]:
    """The file of a dotted Python name: `shop.cart.total` is in shop/cart.py."""
    parts = text.split(".")
    if not 2 <= len(parts) <= 6 or parts[-1] in EXTENSIONS or not all(map(str.isidentifier, parts)):
        return []
    module = workspace.matches("/".join(parts) + ".py")
    return module if module or len(parts) == 2 else workspace.matches("/".join(parts[:-1]) + ".py")


def _unknown(words: str, spelling: Spelling) -> Name | None:
    """A name that the evidence lacks. A quoted one is taken without its line numbers."""
    span = spelling.others[0] if spelling.quoted and spelling.others else spelling.span
    text = cut(words, span)
    if glob := _glob(text, span, spelling.quoted):
        return glob
    if text == "/" or _looks_like_a_path(text) or _reference(words, span):
        return _path(words, span, text, ())
    called = text.removesuffix("()")
    is_call = called.isidentifier() and called.isascii() and (called != text or words.startswith("()", span[1]))
    if is_call or _IDENTIFIER.fullmatch(text):
        return Name(span, "identifier", _SINGULARS.get(called, called))
    return Name(spelling.span, "quotation", words[slice(*spelling.span)]) if spelling.quoted else None


def _glob(text: str, span: Span, quoted: bool) -> Name | None:
    """The glob that a spelling stands for. `*.py`, `.py` and `.py-files` all pick the same files."""
    if _GLOB.fullmatch(text) and (quoted or "." in text or "/" in text or _is_wildcard(text)):
        return Name(span, "glob", text)
    if text.startswith(".") and text[1:].lower() in _KINDS_OF_FILE:
        return Name(span, "glob", f"*{text}")
    if (kind := _HYPHENATED_KIND.match(text)) and kind[1].lower() in _KINDS_OF_FILE:
        return Name((span[0], span[0] + kind.end(1)), "glob", f"*.{kind[1]}")
    return None


def _is_wildcard(text: str) -> bool:
    """Whether a star is a wildcard, as in `report*`, and not as in `*really*` or `3*4`."""
    return text.count("*") == 1 and len(text) > 2 and (text[0] == "*" or text[-1] == "*") and text.strip("*").isalpha()


def _looks_like_a_path(text: str) -> bool:
    if text.lower() in _LIBRARIES or text.count(" ") > 3 or not text.isprintable():
        return False
    if extension(text) in EXTENSIONS and len(text) > 3:
        return True
    is_a_folder = text.endswith("/") and len(text.strip("/")) > 1
    return " " not in text and (is_a_folder or bool(_ROOTED.match(text)))


def _path(words: str, span: Span, text: str, entries: tuple[Entry, ...]) -> Name:
    start, end = span
    if reference := _reference(words, span):
        start = reference.start()
        end += len(reference[1]) if words.startswith(reference[1], end) else 0
    if suffix := line_suffix(words, end):
        return Name((start, suffix[2]), "path", text, entries, lines=suffix[:2])
    return Name((start, end), "path", text, entries)


def with_commands(names: list[Name], words: str, lexicon: Lexicon) -> list[Name]:
    """Adds the commands between backticks, alone on a line, or after "run", in place of the names inside them."""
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
