"""Rules that read the operator's notes: by link, date, title, tag or meaning, or because they are asked for."""

import re
from collections.abc import Iterable
from itertools import islice

from ..draft import MAX_QUERY_CHARS, Draft, rule
from ..evidence import CLOSEST_NOTE, OWN_LIFE, scores
from ..language.clause import Clause
from ..language.name_forms import LETTERS, TAG, name_key, tag_key
from ..language.note_mentions import KINDS, MAX_MENTIONS, has_vault
from ..language.quoting import Span, overlap

MAX_NOTES = 6
MAX_QUESTION_CHARS = 400
MAX_SUBJECT_CHARS = 600
MAX_UNASKED_NOTES = 2
# Less than a hit needs, since the search also counts the words that a note shares.
MIN_CLOSENESS, VERY_CLOSE = 0.2, 0.55
MIN_OWN_LIFE, MIN_OWN_LIFE_IF_PERSONAL = 0.1, -0.3
_WORD = re.compile(rf"#?{LETTERS}(?:[-./:'’_\u200c\u200d]{LETTERS})*")


@rule("link-to-a-note", "link to a note")
def linked(clause: Clause, draft: Draft) -> None:
    for name in clause.named("link"):
        if clause.mood != "forbidden" and clause.role(name) != "except" and not clause.orders("schedule"):
            _read(name.text, name.span, clause, draft)


@rule("daily-note", "daily note")
def daily(clause: Clause, draft: Draft) -> None:
    for name in clause.named("day"):
        is_changed = clause.orders("edit") and clause.role(name) in ("into", "inside", "object")
        draft.work.on_files |= is_changed
        if _consults(clause, name.span) or clause.is_bare or is_changed:
            _read(name.text, name.span, clause, draft)


@rule("a-notes-title", "a note's title")
def titled(clause: Clause, draft: Draft) -> None:
    for name in clause.named("title"):
        is_wanted = _consults(clause, name.span) or clause.is_bare or clause.orders("edit")
        if is_wanted and clause.role(name) != "except":
            _read(name.text, name.span, clause, draft)
    if draft.work.on_files or clause.named("notes", "url") or clause.has("web", "live") or clause.mood != "asked":
        return
    if any(other.mood == "forbidden" and other.named(*KINDS) for other in draft.clauses):
        return  # After "don't look at my notes", only a note that is called one is read.
    taken = [name.span for name in clause.named(*KINDS, "path", "email")]
    titles = list(islice(draft.notes.titles(clause.request, clause.span, draft.workspace), MAX_MENTIONS))
    is_personal = bool(titles) and any(draft.notes.find("personal", clause.text))
    for key, found in titles:
        span = found.span()
        is_meant = is_personal or _stands_out(key, span, clause)
        if is_meant and _is_wanted(key, span, clause, draft) and not any(overlap(span, other) for other in taken):
            taken.append(span)
            _read(found[0], span, clause, draft)


@rule("the-users-notes", "the user's notes")
def searched(clause: Clause, draft: Draft) -> None:
    if clause.mood == "forbidden" or any(draft.tasks[task].capability == "read_note" for task in draft.work.tasks):
        return
    if "#" not in clause.text and not draft.notes.is_hinted(clause.text):
        return
    text = clause.blanked(name.span for name in clause.named("link", "day", "title", "path", "quotation"))
    asked = _asked(text, clause, draft)
    if not _wants_a_search(text, asked, clause, draft):
        return
    tagged = draft.notes.tags(text) if has_vault(draft.workspace) and not draft.work.on_files else []
    words = [f"#{found['tag']}" for found in tagged]
    words += _subject(clause, [*asked[:MAX_NOTES], *_places(tagged, clause)], draft)
    if words := words or _subject_nearby(clause, draft):
        draft.add(
            "search_notes", {"query": _joined(words), "question": _sentence(clause, words, draft)}, draft.after(clause)
        )
    elif has_vault(draft.workspace):
        draft.missing.append("what to look for in the notes")


def _sentence(clause: Clause, words: list[str], draft: Draft) -> str | None:
    """The clause that the words come from, since a model makes more of a question than of its keywords."""
    if not scores(draft.workspace.evidence, OWN_LIFE):
        return None
    for other in (clause, *_neighbours(clause, draft)):
        if words[-1] in other.text:
            said = " ".join(other.blanked(name.span for name in other.named(*KINDS)).split()).strip(" ,;:")
            # "What do my notes say about" is no part of what is sought.
            is_about_the_notes = other.named("notes") and not other.spelled(other.span).count(":")
            return None if is_about_the_notes else said.rpartition(": ")[2][:MAX_QUESTION_CHARS]
    return None


@rule("close-to-a-note", "a note is close to the question in meaning")
def unasked(whole: Clause, draft: Draft) -> None:
    """Searches the notes for a question about the user's own life that nothing else answers, if a note is close."""
    evidence = draft.workspace.evidence
    closeness = scores(evidence, CLOSEST_NOTE).get("", 0)
    if closeness < MIN_CLOSENESS or not _is_an_open_question(draft):
        return
    for question, own_life in scores(evidence, OWN_LIFE).items():
        is_personal = closeness >= VERY_CLOSE or any(draft.notes.find("personal", question))
        if own_life > (MIN_OWN_LIFE_IF_PERSONAL if is_personal else MIN_OWN_LIFE):
            draft.add("search_notes", {"question": question, "limit": MAX_UNASKED_NOTES})


def _asked(text: str, clause: Clause, draft: Draft) -> list[Span]:
    """Where the clause says "my notes". Without a vault, that may be a file, which comes first."""
    if has_vault(draft.workspace):
        return [name.span for name in clause.named("notes")]
    return [] if draft.work.on_files else _places(draft.notes.find("asked", text), clause)


def _wants_a_search(text: str, asked: list[Span], clause: Clause, draft: Draft) -> bool:
    if any(_consults(clause, span) for span in asked):
        return True
    if asked and not clause.verb and any(draft.notes.find("bare", clause.text)):
        return True
    if draft.work.on_files:
        return False
    if clause.asks and not clause.has("channel") and any(_known_tag(tag, draft) for tag in TAG.findall(text)):
        return True
    if not has_vault(draft.workspace) or clause.has("workspace"):
        return False
    return any(_consults(clause, span) for span in _places(draft.notes.find("described", text), clause))


def _read(name: str, span: Span, clause: Clause, draft: Draft) -> None:
    read = [name_key(str(task.arguments["name"])) for task in draft.tasks.values() if task.capability == "read_note"]
    needs = draft.after(clause) if clause.asks else []
    has_changed = any(draft.tasks[need].effect == "write" for need in needs)
    if len(read) < MAX_NOTES and (has_changed or name_key(name) not in read):
        query = _joined(_subject(clause, [span, *(file.span for file in clause.named("path"))], draft))
        draft.add("read_note", {"name": name, "query": query or None}, needs)


def _subject(clause: Clause, leaving_out: list[Span], draft: Draft) -> list[str]:
    """The words to search the notes for. It keeps those that the planner has a meaning for, such as "owner"."""
    grammar = [cue for cue in clause.having("lead", "question", "about", "then") if not cue.is_verb]
    dropped = [*leaving_out, *(cue.span for cue in (*grammar, clause.verb) if cue)]
    dropped += [name.span for name in clause.names if name.kind in KINDS or clause.role(name) == "into"]
    first, last = clause.span
    return [
        spelling
        for word in _WORD.finditer(clause.request, first, min(last, first + MAX_SUBJECT_CHARS))
        if not any(start <= word.start() < end for start, end in dropped)
        for spelling in _spellings(word[0], draft)
    ]


def _subject_nearby(clause: Clause, draft: Draft) -> list[str]:
    """The words to search for in a neighbouring clause or the last request, as in "Check my notes. Who came?"."""
    for other in _neighbours(clause, draft):
        if other.mood != "forbidden" and (words := _subject(other, [], draft)):
            return words
    earlier = "".join(draft.workspace.texts("earlier_request")[-1:])[: 2 * MAX_QUERY_CHARS]
    return [spelling for word in _WORD.findall(earlier) for spelling in _spellings(word, draft)]


def _spellings(word: str, draft: Draft) -> list[str]:
    if word.startswith("#"):
        return [_known_tag(word[1:], draft) or word]
    if draft.notes.is_small(word) or draft.notes.is_particle(word):
        return []
    # The index finds a longer word before its particle by itself.
    if len(word) == 2 and any(word[1] in language.sure_particles for language in draft.notes.languages):
        return [word, word[0]]
    return [re.sub("['’]s$", "", word)]


def _neighbours(clause: Clause, draft: Draft) -> list[Clause]:
    position = next(number for number, other in enumerate(draft.clauses) if other is clause)
    return [*draft.clauses[position + 1 : position + 2], *draft.clauses[:position][-1:]]


def _is_an_open_question(draft: Draft) -> bool:
    """Whether the request only asks, keeps nothing off limits, and points to no other place for the answer."""
    # "What did we choose?" may have been said in an earlier conversation, or written down.
    others = [task for task in draft.tasks.values() if task.effect != "think" and task.capability != "session_search"]
    if others or draft.known or draft.names_a_file:
        return False
    if any(
        clause.mood == "forbidden" or clause.has("except") or clause.named("url", *KINDS) for clause in draft.clauses
    ):
        return False
    return any(clause.asks or clause.text.endswith(("?", "？")) for clause in draft.clauses)


def _stands_out(key: str, span: Span, clause: Clause) -> bool:
    """Whether a title that the request does not call a note is there by more than chance."""
    before = clause.request[clause.span[0] : span[0]]
    is_capitalised = bool(before.strip()) and clause.request[span[0]].isupper()
    is_long = " " in key or (len(key) > 2 and not key.isascii())
    return is_capitalised or is_long or before.endswith(tuple("\"'“‘"))


def _is_wanted(key: str, span: Span, clause: Clause, draft: Draft) -> bool:
    is_held = key in draft.workspace.texts("briefed_note") and not clause.orders("read", "show")
    is_the_verb = clause.verb is not None and clause.verb.start == span[0]
    return not is_held and not is_the_verb and _consults(clause, span)


def _places(found: Iterable[re.Match[str]], clause: Clause) -> list[Span]:
    """Where in the request the matches in a clause's text stand."""
    return [(clause.span[0] + match.start(), clause.span[0] + match.end()) for match in found]


def _consults(clause: Clause, span: Span) -> bool:
    """Whether the clause wants what is in the notes, and does not put something there or merely speak of them."""
    marker = clause.marker(span)
    is_source = marker is not None and marker.means("inside", "source")
    if clause.mood != "asked":
        return clause.mood == "how" and is_source
    if clause.asks or (clause.has("question") and clause.text.endswith("?")):
        return True
    if not clause.verb:
        # "My notes: ..." and "In my notes, ..." head what follows.
        return clause.request.startswith(":", span[1]) or (
            marker is not None and is_source and marker.start == clause.span[0]
        )
    if marker is None:
        return False
    is_sent = clause.orders("send") and (marker is clause.verb or marker.means("object"))
    return is_sent or (clause.orders("create", "send", "run") and marker.means("source"))


def _known_tag(tag: str, draft: Draft) -> str | None:
    """The vault's own tag that this spells, perhaps with a particle after it."""
    spelled = f"#{tag_key(tag)}"
    known = (name for name in draft.workspace.texts("note") if name.startswith("#"))
    fitting = (name for name in known if spelled == name or (spelled.startswith(name) and not spelled.isascii()))
    return max(fitting, key=len, default=None)


def _joined(words: list[str]) -> str:
    return " ".join(dict.fromkeys(words))[:MAX_QUERY_CHARS]
