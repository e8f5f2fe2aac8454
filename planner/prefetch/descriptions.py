"""Files and folders that a step speaks of in plain words: "the docs folder", "the readme", "the incident checklist"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..evidence import Entry
from ..language.file_format import Tag
from ..language.quoting import Span
from ..language.step import Name, Step, Word
from ..language.vocabulary import Cue
from .namesakes import narrowed
from .workspace import DOCUMENTS, Workspace, extension, fold, name_words, singular, stem_words

MAX_WORDS = 120
MAX_ALIKE = 20
MAX_FOLDER_NAME_WORDS = 3
MAX_FILE_NAME_WORDS = 6
_GRAMMAR: tuple[Tag, ...] = (
    "the", "that", "and", "or", "inside", "into", "source", "filler", "question", "file", "files",
)  # fmt: skip
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W_A-Za-z0-9]+")
_BETWEEN = re.compile(r"[ _-]?|['’]s |의 ")
_PHRASE_END = re.compile(r" ?(?:[.,;:!?)\n]|$)")


def with_descriptions(step: Step, workspace: Workspace) -> Step:
    """The step with a name added for each description, and with namesakes narrowed down."""
    words = _words(step)
    # A slash alone is punctuation, unless something is "in" it.
    names = {name.span: name for name in step.names if name.text != "/" or step.marker(name.span)}
    taken = {position for name in step.named("path", "glob", "url", "email") for position in range(*name.span)}
    for name in (*_folders(step, words, workspace), *_files(step, words, workspace)):
        if taken.isdisjoint(range(*name.span)):
            taken.update(range(*name.span))
            names[name.span] = name
    if not names:
        return replace(step, names=[]) if step.names else step
    said = {singular(word.text) for word in words}
    return replace(step, names=[narrowed(name, said, step, workspace) for _, name in sorted(names.items())])


def _words(step: Step) -> list[Word]:
    """Those that might describe a file: folded, and without a particle or an attached noun."""
    skipped = [
        name for name in step.names if name.kind != "identifier" and (name.kind != "quotation" or " " in name.text)
    ]
    hidden = {position for name in skipped for position in range(*name.span)}
    attached = {cue.end: cue for cue in step.cues if cue.trails and not cue.means("alias")}
    words = []
    for match in _WORD.finditer(step.request, *step.span):
        start, end = match.span()
        while (cue := attached.get(end)) and cue.start > start + 1:
            end = cue.start
        if start not in hidden:
            words.append(Word(start, end, fold(step.request[start:end])))
        if len(words) == MAX_WORDS:
            break
    return words


def _runs(step: Step, words: list[Word], longest: int) -> Iterator[list[Word]]:
    """Words that stand side by side, the longest run from each word first."""
    for first in range(len(words)):
        last = first + 1
        while last < min(first + longest, len(words)) and _side_by_side(step, words[last - 1], words[last]):
            last += 1
        yield from (words[first:end] for end in range(last, first, -1))


def _side_by_side(step: Step, left: Word, right: Word) -> bool:
    return bool(_BETWEEN.fullmatch(step.request, left.end, right.start))


def _folders(step: Step, words: list[Word], workspace: Workspace) -> Iterator[Name]:
    if not step.has("folder", "files", "inside", "into", "source") and not step.orders("show", "read", "judge"):
        return
    for run in _runs(step, words, MAX_FOLDER_NAME_WORDS):
        span = run[0].start, run[-1].end
        text = step.spelled(span)
        spellings = [text, *_aliases(step, span)]
        entries = tuple(entry for name in spellings for entry in workspace.matches(name) if entry.kind == "folder")
        if entries and (step.beside(span, "folder") or _is_a_place(step, span)):
            yield Name(span, "path", text, entries)


def _is_a_place(step: Step, span: Span) -> bool:
    """In "the logs in src" it is one; in "the best band in music" it is not."""
    marker, joiner = step.marker(span), step.before(span[0])
    is_listed = joiner is not None and joiner.means("and", "or") and step.has("files")
    if not (marker or is_listed) or step.beside(span, "file", "files") or not _ends_phrase(step, span[1]):
        return False
    if marker and marker.means("inside", "into") and step.named("path"):
        return True
    if marker and marker.means("inside") and step.asks and step.has("about") and step.beside(span, "the"):
        return True
    if step.has("file", "files", "code") or step.named("identifier", "glob"):
        return True
    is_all_that_is_asked = step.asks and all(span[0] <= word.start < span[1] for word in step.other_words)
    return is_all_that_is_asked or (step.orders("find") and bool(step.named("quotation")))


def _files(step: Step, words: list[Word], workspace: Workspace) -> Iterator[Name]:
    having = {word: frozenset[str]().union(*map(workspace.with_word, _keys(step, word))) for word in words}
    known = [word for word in words if having[word]]
    for run in _runs(step, known, MAX_FILE_NAME_WORDS):
        span = run[0].start, run[-1].end
        first, *rest = (having[word] for word in run)
        paths = first.intersection(*rest)
        entries = [workspace.by_path[path] for path in sorted(paths)] if len(paths) <= MAX_ALIKE else []
        if meant := _meant(step, run, entries):
            text = step.spelled(span)
            is_whole_name = all(name_words(text) == stem_words(entry.path) for entry in meant)
            yield Name(span, "path", text, tuple(meant), described=not is_whole_name)


def _keys(step: Step, word: Word) -> list[str]:
    return [singular(word.text), *map(singular, _aliases(step, word.span))]


def _aliases(step: Step, span: Span) -> tuple[str, ...]:
    cue = step.term_at(span)
    return cue.names if cue else ()


def _meant(step: Step, run: list[Word], entries: list[Entry]) -> list[Entry]:
    """Those of the files with these words in their names that the step gives reason to think of."""
    if not entries or _is_grammar(step, run[0]) or _is_grammar(step, run[-1]):
        return []
    span = run[0].start, run[-1].end
    terms = [cue for cue in step.cues if span[0] <= cue.start < span[1]]
    if step.verb in terms or _picks_among_many(step, span, terms):
        return []
    is_one_word = len(run) == 1
    # These have no other word in their names.
    exact = [entry for entry in entries if len(stem_words(entry.path)) == len(run)]
    if is_one_word and any(cue.means("landmark") for cue in terms):
        return _shallowest(exact)
    if spelled := [entry for entry in exact if _is_spelled_out(step.spelled(span), entry)]:
        return spelled
    if filed := _in_the_folder_named_next(step, span, entries):
        return filed
    if _is_called_a_file(step, span):
        # "Python files" are not python.md.
        is_a_kind = is_one_word and any(cue.means("kind") for cue in terms) and step.beside(span, "files")
        return [] if is_a_kind else _of_kind(step, span, exact or entries)
    return _by_one_word(step, span, terms, exact) if is_one_word else _by_a_phrase(step, span, exact, entries)


def _shallowest(entries: list[Entry]) -> list[Entry]:
    depth = min((entry.path.count("/") for entry in entries), default=0)
    return [entry for entry in entries if entry.path.count("/") == depth]


def _documents(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if extension(entry.path) in DOCUMENTS]


def _by_one_word(step: Step, span: Span, terms: list[Cue], exact: list[Entry]) -> list[Entry]:
    """ "Open the budget" means budget.md, but "check the time" does not mean time.py."""
    if not exact or not _is_consulted(step, span):
        return []
    return exact if terms and terms[0].means("alias") else _documents(exact)


def _by_a_phrase(step: Step, span: Span, exact: list[Entry], entries: list[Entry]) -> list[Entry]:
    if step.has("code", "file"):
        return exact or entries
    leading = step.before(span[0])
    continues_an_idiom = leading is not None and leading.means("neutral")
    return _documents(exact or ([] if continues_an_idiom else entries))


def _picks_among_many(step: Step, span: Span, terms: list[Cue]) -> bool:
    """ "My recent files", "the latest file" and "all TODOs" are searches, whatever a file may be called."""
    noun, leading = step.after(span[1]), step.before(span[0])
    is_filter = any(cue.means("newest", "oldest", "largest", "smallest", "empty", "period") for cue in terms)
    if noun and noun.means("file", "files"):
        return is_filter and terms[0].span == span
    return bool(leading and leading.means("every")) and any(name.span == span for name in step.named("identifier"))


def _in_the_folder_named_next(step: Step, span: Span, entries: list[Entry]) -> list[Entry]:
    """ "The meeting notes" may be notes/meeting-03.md."""
    following = _WORD.match(step.request, span[1] + 1, step.span[1]) if step.asks else None
    folder = name_words(following[0]) if following and step.request[span[1]] == " " else None
    return [entry for entry in entries if name_words(entry.path.rpartition("/")[0].rpartition("/")[2]) == folder]


def _is_grammar(step: Step, word: Word) -> bool:
    term = step.term_at(word.span)
    is_a_letter = len(word.text) < 2 and word.text.isascii() and not word.text.isdigit()
    return is_a_letter or (term is not None and term.means(*_GRAMMAR))


def _is_spelled_out(text: str, entry: Entry) -> bool:
    """`order_history` and `LICENSE` are nobody's everyday words."""
    name = entry.path.rpartition("/")[2]
    return ("_" in text and name.startswith(text)) or (text == name and text.isupper() and len(text) > 3)


def _is_called_a_file(step: Step, span: Span) -> bool:
    following, leading = step.after(span[1]), step.before(span[0])
    if following and following.means("kind") and (noun := step.after(following.end)) and noun.means("file"):
        following = noun
    if following and following.means("file", "document"):
        return True
    if leading and leading.means("named"):
        leading = step.before(leading.start)
    if not leading or not leading.means("file") or not _ends_phrase(step, span[1]):
        return False
    # "File" may be a verb, as in "file taxes".
    return leading.verb_position == "any" or step.marker(leading.span) is not None


def _of_kind(step: Step, span: Span, entries: list[Entry]) -> list[Entry]:
    """For "the budget spreadsheet", budget.csv rather than budget.md."""
    noun = step.after(span[1])
    return [entry for entry in entries if noun and extension(entry.path) in noun.extensions] or entries


def _is_consulted(step: Step, span: Span) -> bool:
    """As in "open the budget" and "what is the ceiling in the budget?"."""
    marker = step.marker(span)
    if marker is None or not _ends_phrase(step, span[1]):
        return False
    if marker is step.verb or marker.means("object"):
        return step.orders("read", "show", "judge", "edit")
    is_definite = marker.verb_position != "first" or step.beside(span, "the")
    return is_definite and (marker.means("inside", "lead") or step.orders("judge", "edit", "create", "remove"))


def _ends_phrase(step: Step, position: int) -> bool:
    following = step.after(position)
    if position >= step.span[1] - 1 or _PHRASE_END.match(step.request, position):
        return True
    return following is not None and not following.means("code", "live", "the")
