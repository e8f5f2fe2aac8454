"""Files and folders that a clause speaks of in plain words: "the docs folder", "the readme", "the nginx config"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..evidence import Entry
from ..language.clause import Clause, Name, Word
from ..language.file_format import Tag
from ..language.quoting import BLANK, Span
from .workspace import DOCUMENTS, Workspace, extension, fold, name_words, singular, stem_words

MAX_WORDS = 120
MAX_ALIKE = 20
MAX_NAME_WORDS = 6
_GRAMMAR: tuple[Tag, ...] = ("the", "that", "and", "or", "inside", "into", "source", "filler", "question", "file")
_FILTERS: tuple[Tag, ...] = ("newest", "oldest", "largest", "smallest", "empty", "period")
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W_A-Za-z0-9]+")
_BETWEEN = re.compile(r"[ _-]?|['’]s |의 ")
_PHRASE_END = re.compile(r" ?(?:[.,;:!?)\n]|$)")
_AROUND_A_CHOICE: tuple[Tag, ...] = ("the", "that", "it", "one", "inside", "source", "folder", "file", "lead", "filler")


def with_descriptions(clause: Clause, workspace: Workspace) -> Clause:
    """The clause with a name added for each description, and with namesakes narrowed down."""
    words = _plain_words(clause)
    # A slash alone is punctuation, unless something is "in" it.
    names = {name.span: name for name in clause.names if name.text != "/" or clause.marker(name.span)}
    taken = {position for name in clause.named("path", "glob", "url", "email") for position in range(*name.span)}
    for span, paths, length in _phrases(clause, words, workspace):
        if taken.isdisjoint(range(*span)):
            entries = [workspace.by_path[path] for path in sorted(paths)] if len(paths) <= MAX_ALIKE else []
            if meant := _folders(clause, span, workspace) or _files(clause, span, length, entries):
                taken.update(range(*span))
                text = clause.spelled(span)
                is_whole_name = all(name_words(text) == stem_words(entry.path) for entry in meant)
                names[span] = Name(span, "path", text, tuple(meant), described=not is_whole_name)
    if not names and not clause.names:
        return clause
    said = {singular(word.text) for word in words}
    return replace(clause, names=[_narrowed(name, said, clause, workspace) for _, name in sorted(names.items())])


def _plain_words(clause: Clause) -> list[Word]:
    """The words that might describe a file: folded, and without a particle or an attached noun."""
    skipped = [
        name for name in clause.names if name.kind != "identifier" and (name.kind != "quotation" or " " in name.text)
    ]
    hidden = {position for name in skipped for position in range(*name.span)}
    attached = {cue.end: cue for cue in clause.cues if cue.trails and not cue.means("alias")}
    words = []
    for match in _WORD.finditer(clause.request, *clause.span):
        start, end = match.span()
        while (cue := attached.get(end)) and cue.start > start + 1:
            end = cue.start
        if start not in hidden:
            words.append(Word(start, end, fold(clause.request[start:end])))
        if len(words) == MAX_WORDS:
            break
    return words


def _phrases(clause: Clause, words: list[Word], workspace: Workspace) -> Iterator[tuple[Span, frozenset[str], int]]:
    """Words that stand side by side and are all in some paths, with those paths. The longest come first."""
    having = [workspace.with_any(map(singular, (word.text, *_aliases(clause, word.span)))) for word in words]
    for first, word in enumerate(words):
        runs, paths = [], having[first]
        for last in range(first, min(first + MAX_NAME_WORDS, len(words))) if paths else ():
            is_joined = last == first or _BETWEEN.fullmatch(clause.request, words[last - 1].end, words[last].start)
            if not is_joined or not (paths := paths & having[last]):
                break
            if not _is_grammar(clause, word) and not _is_grammar(clause, words[last]):
                runs.append(((word.start, words[last].end), paths, last - first + 1))
        yield from reversed(runs)


def _aliases(clause: Clause, span: Span) -> tuple[str, ...]:
    cue = clause.term_at(span)
    return cue.names if cue else ()


def _is_grammar(clause: Clause, word: Word) -> bool:
    term = clause.term_at(word.span)
    is_a_letter = len(word.text) < 2 and word.text.isascii() and not word.text.isdigit()
    return is_a_letter or (term is not None and (term is clause.verb or term.means(*_GRAMMAR, "files")))


def _folders(clause: Clause, span: Span, workspace: Workspace) -> list[Entry]:
    if not clause.beside(span, "folder") and not _is_a_place(clause, span):
        return []
    spellings = (clause.spelled(span), *_aliases(clause, span))
    return [entry for name in spellings for entry in workspace.matches(name) if entry.kind == "folder"]


def _is_a_place(clause: Clause, span: Span) -> bool:
    """Whether a word names a folder, as in "the logs in src", and not as in "the best band in music"."""
    is_listed = clause.beside(span, "and", "or") and clause.has("files")
    marker = clause.marker(span)
    if marker and marker is clause.verb and not clause.asks:  # "Run the tests" and "delete logs" name a kind.
        return False
    if not (marker or is_listed) or clause.beside(span, "file", "files") or not _ends_phrase(clause, span[1]):
        return False
    if clause.has("file", "files", "code") or clause.named("path", "identifier", "glob", "quotation"):
        return True
    is_all_that_is_asked = all(span[0] <= word.start < span[1] for word in clause.other_words)
    return clause.asks and (is_all_that_is_asked or (clause.has("about") and clause.beside(span, "the")))


def _files(clause: Clause, span: Span, length: int, entries: list[Entry]) -> list[Entry]:
    """Those of the files with these words in their paths that the clause gives reason to think of."""
    text, term, noun = clause.spelled(span), clause.term_at(span), clause.after(span[1])
    aliases = [singular(name) for cue in clause.cues if span[0] <= cue.start < span[1] for name in cue.names]
    said = {*name_words(text), *aliases}
    files = [entry for entry in entries if entry.kind == "file" and (length > 1 or said & {*stem_words(entry.path)})]
    exact = [entry for entry in files if said.issuperset(stem_words(entry.path))]
    # "Python files" and "the latest file" are searches, whatever a file may be called.
    if term and noun and (term.means(*_FILTERS) or (term.means("kind") and noun.means("files"))):
        return []
    is_spelled_out = len(text) > 3 and text.isupper() and any(entry.path == text for entry in exact)
    if is_spelled_out or (term and term.means("landmark")):
        return [entry for entry in exact if all(entry.path.count("/") <= other.path.count("/") for other in exact)]
    if _is_called_a_file(clause, span):
        of_its_kind = [entry for entry in exact or files if noun and extension(entry.path) in noun.extensions]
        return of_its_kind or exact or files
    # "Open the budget" means budget.md, but "check the time" does not mean time.py.
    is_technical = bool(aliases) or (length > 1 and (clause.has("code", "file") or "_" in text))
    if length == 1 and not _is_consulted(clause, span):
        return []
    found = exact or (files if length > 1 else [])
    return [entry for entry in found if is_technical or extension(entry.path) in DOCUMENTS]


def _is_called_a_file(clause: Clause, span: Span) -> bool:
    following, leading = clause.after(span[1]), clause.before(span[0])
    if following and following.means("kind") and (noun := clause.after(following.end)) and noun.means("file"):
        return True
    if following and following.means("file", "document"):
        return True
    if leading and leading.means("named"):
        leading = clause.before(leading.start)
    if not leading or not leading.means("file") or not _ends_phrase(clause, span[1]):
        return False
    # "File" may be a verb, as in "file taxes".
    return leading.verb_position == "any" or clause.marker(leading.span) is not None


def _is_consulted(clause: Clause, span: Span) -> bool:
    """Whether the clause looks into the thing, as in "open the budget" and "what is the ceiling in the budget?"."""
    marker = clause.marker(span) or (clause.verb if clause.orders("show") and clause.beside(span, "the") else None)
    if marker is None or not _ends_phrase(clause, span[1]):
        return False
    if marker is clause.verb or marker.means("object"):
        return clause.orders("read", "show", "judge", "edit")
    is_definite = marker.verb_position != "first" or clause.beside(span, "the")
    return is_definite and (marker.means("inside", "lead") or clause.orders("judge", "edit", "create", "remove"))


def _ends_phrase(clause: Clause, position: int) -> bool:
    following = clause.after(position)
    if position >= clause.span[1] - 1 or _PHRASE_END.match(clause.request, position):
        return True
    return following is not None and not following.means("code", "live", "the")


def _narrowed(name: Name, said: set[str], clause: Clause, workspace: Workspace) -> Name:
    """Of namesakes, the one whose folder the clause mentions, or else the one that the conversation is about."""
    if len(name.entries) < 2:
        return name
    if (leading := clause.before(name.span[0])) and leading.means("newest"):
        return replace(name, entries=(max(name.entries, key=lambda entry: (entry.modified_ns, entry.path)),))
    folders = tuple(f"{other.entry.path}/" for other in clause.names if other.entry)
    in_folder = [
        entry
        for entry in name.entries
        if entry.path.startswith(folders) or said.intersection(name_words(entry.path.rpartition("/")[0]))
    ]
    held = [] if clause.has("every") else [entry for entry in name.entries if entry.path in workspace.held]
    return replace(name, entries=tuple(next((few for few in (in_folder, held) if len(few) == 1), name.entries)))


def folders_in_reply(clauses: list[Clause], workspace: Workspace) -> list[str]:
    """The folders that a request means which says nothing else, such as "the one in api"."""
    if len(clauses) != 1 or not clauses[0].gives_no_order:
        return []
    rest = clauses[0].blanked(cue.span for cue in clauses[0].having(*_AROUND_A_CHOICE))
    return [entry.path for entry in workspace.matches(rest.strip(f"{BLANK} .,!\"'`")) if entry.kind == "folder"]


def with_choice(clauses: list[Clause], folders: list[str]) -> list[Clause] | None:
    """The clauses with each open name settled by those folders. None if they settle nothing."""
    settled = [replace(clause, names=[_chosen(name, folders) for name in clause.names]) for clause in clauses]
    return settled if settled != clauses else None


def _chosen(name: Name, folders: list[str]) -> Name:
    directly_in = [entry for entry in name.entries if entry.path.rpartition("/")[0] in folders]
    below = [entry for entry in name.entries if any(entry.path.startswith(f"{folder}/") for folder in folders)]
    chosen = directly_in or below
    return replace(name, entries=tuple(chosen)) if len(chosen) == 1 else name
