"""Files and folders that a step speaks of in plain words: "the docs folder", "the readme", "the nginx config"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..evidence import Entry
from ..language.file_format import Tag
from ..language.quoting import Span
from ..language.step import Name, Step, Word
from .namesakes import narrowed
from .workspace import DOCUMENTS, Workspace, extension, fold, name_words, singular, stem_words

MAX_WORDS = 120
MAX_ALIKE = 20
MAX_NAME_WORDS = 6
_GRAMMAR: tuple[Tag, ...] = ("the", "that", "and", "or", "inside", "into", "source", "filler", "question", "file")
_FILTERS: tuple[Tag, ...] = ("newest", "oldest", "largest", "smallest", "empty", "period")
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W_A-Za-z0-9]+")
_BETWEEN = re.compile(r"[ _-]?|['’]s |의 ")
_PHRASE_END = re.compile(r" ?(?:[.,;:!?)\n]|$)")


def with_descriptions(step: Step, workspace: Workspace) -> Step:
    """The step with a name added for each description, and with namesakes narrowed down."""
    words = plain_words(step)
    # A slash alone is punctuation, unless something is "in" it.
    names = {name.span: name for name in step.names if name.text != "/" or step.marker(name.span)}
    taken = {position for name in step.named("path", "glob", "url", "email") for position in range(*name.span)}
    for span, paths, length in _phrases(step, words, workspace):
        if taken.isdisjoint(range(*span)):
            entries = [workspace.by_path[path] for path in sorted(paths)] if len(paths) <= MAX_ALIKE else []
            if meant := _folders(step, span, workspace) or _files(step, span, length, entries):
                taken.update(range(*span))
                text = step.spelled(span)
                is_whole_name = all(name_words(text) == stem_words(entry.path) for entry in meant)
                names[span] = Name(span, "path", text, tuple(meant), described=not is_whole_name)
    if not names and not step.names:
        return step
    said = {singular(word.text) for word in words}
    return replace(step, names=[narrowed(name, said, step, workspace) for _, name in sorted(names.items())])


def plain_words(step: Step) -> list[Word]:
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


def _phrases(step: Step, words: list[Word], workspace: Workspace) -> Iterator[tuple[Span, frozenset[str], int]]:
    """Words that stand side by side and are all in some paths, with those paths. The longest come first."""
    having = [workspace.with_any(map(singular, (word.text, *_aliases(step, word.span)))) for word in words]
    for first, word in enumerate(words):
        runs, paths = [], having[first]
        for last in range(first, min(first + MAX_NAME_WORDS, len(words))) if paths else ():
            is_joined = last == first or _BETWEEN.fullmatch(step.request, words[last - 1].end, words[last].start)
            if not is_joined or not (paths := paths & having[last]):
                break
            if not _is_grammar(step, word) and not _is_grammar(step, words[last]):
                runs.append(((word.start, words[last].end), paths, last - first + 1))
        yield from reversed(runs)


def _aliases(step: Step, span: Span) -> tuple[str, ...]:
    cue = step.term_at(span)
    return cue.names if cue else ()


def _is_grammar(step: Step, word: Word) -> bool:
    term = step.term_at(word.span)
    is_a_letter = len(word.text) < 2 and word.text.isascii() and not word.text.isdigit()
    return is_a_letter or (term is not None and (term is step.verb or term.means(*_GRAMMAR, "files")))


def _folders(step: Step, span: Span, workspace: Workspace) -> list[Entry]:
    if not step.beside(span, "folder") and not _is_a_place(step, span):
        return []
    spellings = (step.spelled(span), *_aliases(step, span))
    return [entry for name in spellings for entry in workspace.matches(name) if entry.kind == "folder"]


def _is_a_place(step: Step, span: Span) -> bool:
    """In "the logs in src" it is one; in "the best band in music" it is not."""
    is_listed = step.beside(span, "and", "or") and step.has("files")
    marker = step.marker(span)
    if marker and marker is step.verb and not step.asks:  # "Run the tests" and "delete logs" name a kind.
        return False
    if not (marker or is_listed) or step.beside(span, "file", "files") or not _ends_phrase(step, span[1]):
        return False
    if step.has("file", "files", "code") or step.named("path", "identifier", "glob", "quotation"):
        return True
    is_all_that_is_asked = all(span[0] <= word.start < span[1] for word in step.other_words)
    return step.asks and (is_all_that_is_asked or (step.has("about") and step.beside(span, "the")))


def _files(step: Step, span: Span, length: int, entries: list[Entry]) -> list[Entry]:
    """Those of the files with these words in their paths that the step gives reason to think of."""
    text, term, noun = step.spelled(span), step.term_at(span), step.after(span[1])
    aliases = [singular(name) for cue in step.cues if span[0] <= cue.start < span[1] for name in cue.names]
    said = {*name_words(text), *aliases}
    files = [entry for entry in entries if entry.kind == "file" and (length > 1 or said & {*stem_words(entry.path)})]
    exact = [entry for entry in files if said.issuperset(stem_words(entry.path))]
    # "Python files" and "the latest file" are searches, whatever a file may be called.
    if term and noun and (term.means(*_FILTERS) or (term.means("kind") and noun.means("files"))):
        return []
    is_spelled_out = len(text) > 3 and text.isupper() and any(entry.path == text for entry in exact)
    if is_spelled_out or (term and term.means("landmark")):
        return [entry for entry in exact if all(entry.path.count("/") <= other.path.count("/") for other in exact)]
    if _is_called_a_file(step, span):
        of_its_kind = [entry for entry in exact or files if noun and extension(entry.path) in noun.extensions]
        return of_its_kind or exact or files
    # "Open the budget" means budget.md, but "check the time" does not mean time.py.
    is_technical = bool(aliases) or (length > 1 and (step.has("code", "file") or "_" in text))
    if length == 1 and not _is_consulted(step, span):
        return []
    found = exact or (files if length > 1 else [])
    return [entry for entry in found if is_technical or extension(entry.path) in DOCUMENTS]


def _is_called_a_file(step: Step, span: Span) -> bool:
    following, leading = step.after(span[1]), step.before(span[0])
    if following and following.means("kind") and (noun := step.after(following.end)) and noun.means("file"):
        return True
    if following and following.means("file", "document"):
        return True
    if leading and leading.means("named"):
        leading = step.before(leading.start)
    if not leading or not leading.means("file") or not _ends_phrase(step, span[1]):
        return False
    # "File" may be a verb, as in "file taxes".
    return leading.verb_position == "any" or step.marker(leading.span) is not None


def _is_consulted(step: Step, span: Span) -> bool:
    """As in "open the budget" and "what is the ceiling in the budget?"."""
    marker = step.marker(span) or (step.verb if step.orders("show") and step.beside(span, "the") else None)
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
