"""The three questions that are put to a vault, by the worker or through the read API. Answers are JSON values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NotRequired, TypedDict

from ...planner.language.name_forms import name_key
from ..sandbox.protocol import Skip
from .index.reading import opened
from .index.schema import Kind, keys_of, required_keys
from .text.markdown import Note, Section, parse
from .text.narrowing import narrow
from .text.passages import choose, chunks_of, embedded_part
from .text.paths import folded, stem, without_suffix
from .text.words import SearchQuery, Term, parse_query, possible_names, possible_tags
from .vault import Vault

# Chosen on the tuning part of benchmarks/brain_meaning.toml.
WORDS_WEIGHT = 0.3
ENOUGH = 0.27
ENOUGH_WORDS = 0.7
"""A note with this share of the words is a hit whatever the model thinks, and before it is embedded."""
_CROWD, _LEAD, _SURELY_ENOUGH = 10, 0.1, 0.5
MAX_HITS = 100
MAX_NAMESAKES = 5
PASSAGES_PER_HIT = 2
PASSAGES_PER_NOTE = 4
WHOLE_NOTE_CHARS = 2_400
# Notes that were deleted or rewritten since indexing drop out, so a few more are fetched.
_SPARE = 10
OutOfTime = Callable[[], bool]


class NearNote(NamedTuple):
    path: str
    digest: int
    """Of its closest chunk. The note counts as near only while it still has that chunk."""
    closeness: float


def _needed(near: Sequence[NearNote]) -> float:
    """The score that a hit needs. With many notes some are close by chance, as those further down show."""
    crowd = near[_CROWD].closeness if len(near) > _CROWD else 0
    return max(ENOUGH, min(crowd + _LEAD, _SURELY_ENOUGH))


def _score(closeness: float, match: float, least: float) -> float:
    """A note's score, or 0 if it is no hit. `match` is its share of the words, and `least` what a hit needs."""
    # Squared, since one shared word of three is as a rule chance.
    fused = (max(closeness, ENOUGH) if match >= ENOUGH_WORDS else closeness) + WORDS_WEIGHT * match**2
    return fused if fused >= least or match >= ENOUGH_WORDS else 0


class Question(TypedDict, total=False):
    query: str
    name: str
    limit: int
    near: Sequence[NearNote]
    """The notes that are close in meaning, closest first."""
    words: str
    """With `near`, the words of the query that tell something."""


class Excerpt(TypedDict):
    heading: str
    text: str


class NoteHit(TypedDict):
    path: str
    title: str
    passages: list[Excerpt]
    whole: bool
    match: float
    """The share of the query's words, weighted by rarity, that the note holds."""
    score: NotRequired[float]
    """Where the search was by meaning too: the note's closeness, and more for its `match`."""
    text: NotRequired[str]
    """The note as it is written, where it was read by name and is whole."""
    file: NotRequired[str]
    """Its absolute path, in an answer of the read API."""


def search(vault: Vault, question: Question, out_of_time: OutOfTime) -> list[NoteHit]:
    """Finds notes by words, and by meaning too where the question has `near`."""
    if "near" not in question:
        return _by_words(vault, question["query"], question["query"], question["limit"], out_of_time)[0]
    query, limit = parse_query(question["words"]), question["limit"]
    by_words, weights = _by_words(vault, question["query"], question["words"], limit, out_of_time)
    hits = {hit["path"]: hit for hit in by_words}
    near = [NearNote(*note) for note in question["near"]]
    least, closeness = _needed(near), dict[str, float]()
    for place, one in enumerate(near):
        # Words may lift a note that is not close enough by itself, and the best of those are among the hits already.
        is_wanted = one.path in hits or (place < limit + _SPARE and len(closeness) < limit and one.closeness >= least)
        if is_wanted and not out_of_time() and (hit := _by_meaning(vault, one, query, weights, hits.get(one.path))):
            hits[one.path], closeness[one.path] = hit, one.closeness
    for path, hit in hits.items():
        hit["score"] = round(_score(closeness.get(path, 0), hit["match"], least), 2)
    typed = name_key(question["query"])
    kept = (hit for hit in hits.values() if hit["score"])
    by_score = sorted(kept, key=lambda hit: -hit["score"])
    return sorted(by_score, key=lambda hit: typed not in map(name_key, (hit["title"], stem(hit["path"]))))[:limit]


def _by_meaning(
    vault: Vault, near: NearNote, query: SearchQuery, weights: Mapping[Term, float], by_words: NoteHit | None
) -> NoteHit | None:
    """The hit for a close note. None unless what may be shown of it still has the chunk that was close."""
    try:
        note = embedded_part(near.path, vault.read(near.path))
    except Skip:
        return None
    closest = next((chunk.passage for chunk in chunks_of(near.path, note) if chunk.digest == near.digest), None)
    if not closest or not required_keys(query) <= keys_of(near.path, note):
        return None
    if by_words and by_words["match"] >= ENOUGH_WORDS:
        return by_words
    worded, weight = choose(near.path, note, weights, 1)
    passages = [each for each in note.passages() if each == closest or (weight and each in worded)]
    return _hit(near.path, note, passages[:PASSAGES_PER_HIT], weight / sum(weights.values()) if weights else 0)


def _by_words(
    vault: Vault, typed: str, words: str, limit: int, out_of_time: OutOfTime
) -> tuple[list[NoteHit], dict[Term, float]]:
    """The hits, and the rarity of each word."""
    query = parse_query(words)
    with opened(vault, out_of_time) as known:
        # A note whose very name was typed comes first.
        named = known.named(name_key(typed)) if query.terms else []
        ranked, weights = known.best(query, limit + _SPARE)
    paths = dict.fromkeys([*named[:1], *ranked])
    marks = [*(f"#{tag}" for tag in query.tags), *(f"[[{link}" for link in query.links)]
    hits: list[NoteHit] = []
    for path, note in _as_they_are_now(vault, paths, [*marks, *(term.needle for term in query.terms)]):
        passages, weight = choose(path, note, weights, PASSAGES_PER_HIT, marks)
        match = weight / sum(weights.values()) if weights else 1
        if match and (passages or note.text is not None) and required_keys(query) <= keys_of(path, note):
            hits.append(_hit(path, note, passages, match))
        if len(hits) == limit or (hits and out_of_time()):
            break
    return hits, weights


def read(vault: Vault, question: Question, out_of_time: OutOfTime) -> list[NoteHit]:
    """The note with this path, title, alias or date, if there is one. `Name#Heading` asks for one section.

    Raises `Skip` where several notes have the name, or all of the note may be secret.
    """
    whole_name = question["name"].strip()
    name, _, trail = whole_name.partition("#")
    heading = trail.rpartition("#")[2]
    weights: dict[Term, float] = dict.fromkeys(parse_query(question["query"]).terms, 1)
    # A link to a block ends in ^id, and so does the block.
    marks = [heading.casefold()] if heading else []
    needles = marks or [term.needle for term in weights]
    # The # may be part of the name, as in "C# tips".
    if whole_name and (found := _find(vault, whole_name, needles, out_of_time, look_around=not heading)):
        return [_excerpted(*found, "", weights, marks)]
    if name and heading and (found := _find(vault, name.strip(), needles, out_of_time, look_around=True)):
        return [_excerpted(*found, heading, weights, marks)]
    return []


def names(vault: Vault, question: Question, out_of_time: OutOfTime) -> list[str]:
    """The runs of words in a text that are a note's name, title or alias, and its known #tags. No note is opened."""
    # Every turn asks this, so it hardly waits for an indexer's commit.
    with opened(vault, out_of_time, lock_wait_s=0.03) as known:
        titles = known.keys_among(possible_names(question["query"]), Kind.PATH, Kind.ALIAS)
        tags = known.keys_among(possible_tags(question["query"]), Kind.TAG, Kind.TAG)
    return [*titles, *(f"#{tag}" for tag in tags)]


QUESTIONS: Mapping[str, Callable[[Vault, Question, OutOfTime], list[Any]]] = {
    "search": search,
    "read": read,
    "names": names,
}


def _find(
    vault: Vault, name: str, needles: Sequence[str], out_of_time: OutOfTime, look_around: bool
) -> tuple[str, Note] | None:
    """The one note with this name. With `look_around`, it walks the vault for a name that the index lacks."""
    # Obsidian writes a link with as much of the path as it needs.
    key, tail = name_key(without_suffix(name)), f"/{folded(without_suffix(name))}"
    keys = {key, name_key(stem(name))}

    def closeness(path: str, note: Note | None) -> int | None:
        """How well a note fits the name. Lower is better: its whole path, the end of that, then its other names."""
        if (spelled := f"/{folded(without_suffix(path))}").endswith(tail):
            return -1 - (spelled == tail) - 2 * f"/{folded(path)}".endswith(f"/{folded(name)}")
        return min((kind for found, kind in keys_of(path, note) if found == key and kind <= Kind.DATE), default=None)

    def closest(paths: Iterable[str]) -> list[tuple[str, Note]]:
        found: dict[int, list[tuple[str, Note]]] = defaultdict(list)
        for path, note in _as_they_are_now(vault, dict.fromkeys(paths), needles):
            if (rank := closeness(path, note)) is not None:
                found[rank].append((path, note))
        return found[min(found)] if found else []

    def unindexed() -> Iterator[str]:
        """Walks the vault for the name, since today's note may be younger than the index."""
        with suppress(OSError):
            for path in vault.walk(lambda *_: None):
                if out_of_time():
                    raise Skip("the vault could not be looked through in time")
                if closeness(path, None) is not None:
                    yield path

    indexed = []
    with suppress(Skip), opened(vault, out_of_time) as known:
        indexed = [path for each in sorted(keys, key=len, reverse=True) for path in known.named(each)]
    # A file's own name beats any title or alias, so the others need not be opened.
    spelled_so = [path for path in indexed if (closeness(path, None) or 0) < 0]
    notes = closest(spelled_so) or closest(indexed) or (closest(unindexed()) if look_around else [])
    if len(notes) > 1:
        namesakes = " or ".join(sorted(path for path, _ in notes)[:MAX_NAMESAKES])
        raise Skip(f"several notes have that name: {namesakes}; name its folder too")
    return notes[0] if notes else None


def _as_they_are_now(vault: Vault, paths: Iterable[str], needles: Sequence[str]) -> Iterator[tuple[str, Note]]:
    for path in paths:
        try:
            text = vault.read(path)
        except Skip:
            continue
        yield path, parse(*narrow(needles, text), path=path)


def _excerpted(path: str, note: Note, heading: str, weights: Mapping[Term, float], marks: Sequence[str]) -> NoteHit:
    """The section with this heading, or else a short note whole, or else the best passages."""
    passages, wanted = note.passages(), name_key(heading)
    if not passages and note.text is None:
        raise Skip("the note may hold a secret")
    if heading and (section := [passage for passage in passages if wanted in map(name_key, passage.headings)]):
        passages = section[: 2 * PASSAGES_PER_NOTE]
    elif sum(len(passage.text) for passage in passages) > WHOLE_NOTE_CHARS:
        passages = choose(path, note, weights, PASSAGES_PER_NOTE, marks).passages
    hit = _hit(path, note, passages, 1)
    if hit["whole"] and note.text is not None:
        hit["text"] = note.text
    return hit


def _hit(path: str, note: Note, passages: list[Section], match: float) -> NoteHit:
    return NoteHit(
        path=path,
        title=note.titles[0] if note.titles else stem(path),
        passages=[Excerpt(heading=" > ".join(passage.headings), text=passage.text) for passage in passages],
        whole=note.text is not None and len(passages) == len(note.passages()),
        match=round(match, 2),
    )
