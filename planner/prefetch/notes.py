"""Rules that read the operator's notes: by link, date, title, tag or meaning, or because they are asked for."""

import re
from collections.abc import Iterable
from itertools import islice

from ..draft import MAX_QUERY_CHARS, Draft, Rule
from ..graph import Argument
from ..language.note_mentions import KINDS, MAX_MENTIONS, NoteMentions, has_vault
from ..language.note_names import LETTERS, TAG, name_key, tag_key
from ..language.quoting import Span, overlap
from ..language.step import Step
from .meaning import CLOSEST_NOTE, MAX_QUESTION_CHARS, OWN_LIFE, scores

MAX_NOTES = 6
MAX_SUBJECT_CHARS = 600
MAX_UNASKED_NOTES = 2
# Less than a hit needs, since the search also counts the words that a note shares.
MIN_CLOSENESS, VERY_CLOSE = 0.2, 0.55
MIN_OWN_LIFE, MIN_OWN_LIFE_IF_PERSONAL = 0.1, -0.3
_WORD = re.compile(rf"#?{LETTERS}(?:[-./:'’_\u200c\u200d]{LETTERS})*")


class NoteRules:
    def __init__(self, mentions: NoteMentions) -> None:
        self._mentions = mentions
        self.rules = (
            Rule("link-to-a-note", "link to a note", self._linked),
            Rule("daily-note", "daily note", self._daily),
            Rule("a-notes-title", "a note's title", self._titled),
            Rule("the-users-notes", "the user's notes", self._searched),
        )
        self.unasked = Rule("close-to-a-note", "a note is close to the question in meaning", self._unasked)

    def _linked(self, step: Step, draft: Draft) -> None:
        for name in step.named("link"):
            if step.mood != "forbidden" and step.role(name) != "except" and not step.orders("schedule"):
                self._read(name.text, name.span, step, draft)

    def _daily(self, step: Step, draft: Draft) -> None:
        for name in step.named("day"):
            is_changed = step.orders("edit") and step.role(name) in ("into", "inside", "object")
            draft.work.on_files |= is_changed
            if _consults(step, name.span) or _is_alone(step) or is_changed:
                self._read(name.text, name.span, step, draft)

    def _titled(self, step: Step, draft: Draft) -> None:
        for name in step.named("title"):
            if (_consults(step, name.span) or _is_alone(step) or step.orders("edit")) and step.role(name) != "except":
                self._read(name.text, name.span, step, draft)
        if draft.work.on_files or step.named("notes", "url") or step.has("web", "live") or step.mood != "asked":
            return
        taken = [name.span for name in step.named(*KINDS, "path", "email")]
        titles = list(islice(self._mentions.titles(step.request, step.span, draft.workspace), MAX_MENTIONS))
        is_personal = bool(titles) and any(self._mentions.find("personal", step.text))
        for key, found in titles:
            span = found.span()
            is_meant = is_personal or _stands_out(key, span, step)
            if is_meant and _is_wanted(key, span, step, draft) and not any(overlap(span, other) for other in taken):
                taken.append(span)
                self._read(found[0], span, step, draft)

    def _searched(self, step: Step, draft: Draft) -> None:
        if step.mood == "forbidden" or any(draft.tasks[task].capability == "read_note" for task in draft.work.tasks):
            return
        if "#" not in step.text and not self._mentions.is_hinted(step.text):
            return
        text = step.blanked(name.span for name in step.named("link", "day", "title", "path", "quotation"))
        asked = self._asked(text, step, draft)
        if not self._wants_a_search(text, asked, step, draft):
            return
        tagged = self._mentions.tags(text) if has_vault(draft.workspace) and not draft.work.on_files else []
        words = [f"#{found['tag']}" for found in tagged]
        words += self._subject(step, [*asked[:MAX_NOTES], *_places(tagged, step)], draft)
        if words := words or self._subject_nearby(step, draft):
            arguments: dict[str, Argument] = {"query": _joined(words), "question": self._sentence(step, words, draft)}
            draft.add("search_notes", arguments, draft.after(step))
        elif has_vault(draft.workspace):
            draft.missing.append("what to look for in the notes")

    def _sentence(self, step: Step, words: list[str], draft: Draft) -> str | None:
        """The clause that the words come from, since a model makes more of a question than of its keywords."""
        if not scores(draft.workspace.evidence, OWN_LIFE):
            return None
        position = next(number for number, other in enumerate(draft.steps) if other is step)
        for other in (step, *draft.steps[position + 1 : position + 2], *draft.steps[:position][-1:]):
            if words[-1] in other.text:
                said = " ".join(other.blanked(name.span for name in other.named(*KINDS)).split()).strip(" ,;:")
                # "What do my notes say about" is no part of what is sought.
                is_about_the_notes = other.named("notes") and not other.spelled(other.span).count(":")
                return None if is_about_the_notes else said.rpartition(": ")[2][:MAX_QUESTION_CHARS]
        return None

    def _unasked(self, whole: Step, draft: Draft) -> None:
        """A question about the user's own life that nothing else answers, and to which a note is close."""
        evidence = draft.workspace.evidence
        closeness = scores(evidence, CLOSEST_NOTE).get("", 0)
        if closeness < MIN_CLOSENESS or not _is_an_open_question(draft):
            return
        for question, own_life in scores(evidence, OWN_LIFE).items():
            is_personal = closeness >= VERY_CLOSE or any(self._mentions.find("personal", question))
            if own_life > (MIN_OWN_LIFE_IF_PERSONAL if is_personal else MIN_OWN_LIFE):
                draft.add("search_notes", {"question": question, "limit": MAX_UNASKED_NOTES})

    def _asked(self, text: str, step: Step, draft: Draft) -> list[Span]:
        """Where the step says "my notes". Without a vault, that may be a file, which comes first."""
        if has_vault(draft.workspace):
            return [name.span for name in step.named("notes")]
        return [] if draft.work.on_files else _places(self._mentions.find("asked", text), step)

    def _wants_a_search(self, text: str, asked: list[Span], step: Step, draft: Draft) -> bool:
        if any(_consults(step, span) for span in asked):
            return True
        if asked and not step.verb and any(self._mentions.find("bare", step.text)):
            return True
        if draft.work.on_files:
            return False
        if step.asks and not step.has("channel") and any(_known_tag(tag, draft) for tag in TAG.findall(text)):
            return True
        if not has_vault(draft.workspace) or step.has("workspace"):
            return False
        return any(_consults(step, span) for span in _places(self._mentions.find("described", text), step))

    def _read(self, name: str, span: Span, step: Step, draft: Draft) -> None:
        read = [
            name_key(str(task.arguments["name"])) for task in draft.tasks.values() if task.capability == "read_note"
        ]
        needs = draft.after(step) if step.asks else []
        has_changed = any(draft.tasks[need].effect == "write" for need in needs)
        if len(read) < MAX_NOTES and (has_changed or name_key(name) not in read):
            query = _joined(self._subject(step, [span, *(file.span for file in step.named("path"))], draft))
            arguments: dict[str, Argument] = {"name": name, "query": query or None}
            draft.add("read_note", arguments, needs)

    def _subject(self, step: Step, leaving_out: list[Span], draft: Draft) -> list[str]:
        """Unlike a search for files, this keeps the words that the planner has a meaning for, such as "owner"."""
        grammar = [cue for cue in step.having("lead", "question", "about", "then") if not cue.is_verb]
        dropped = [*leaving_out, *(cue.span for cue in (*grammar, step.verb) if cue)]
        dropped += [name.span for name in step.names if name.kind in KINDS or step.role(name) == "into"]
        first, last = step.span
        return [
            spelling
            for word in _WORD.finditer(step.request, first, min(last, first + MAX_SUBJECT_CHARS))
            if not any(start <= word.start() < end for start, end in dropped)
            for spelling in self._spellings(word[0], draft)
        ]

    def _subject_nearby(self, step: Step, draft: Draft) -> list[str]:
        """In "Check my notes. Who came?", and in "check my notes" as a follow-up, the subject stands elsewhere."""
        position = next(number for number, other in enumerate(draft.steps) if other is step)
        for other in (*draft.steps[position + 1 : position + 2], *draft.steps[:position][-1:]):
            if other.mood != "forbidden" and (words := self._subject(other, [], draft)):
                return words
        earlier = "".join(draft.workspace.evidence.texts("earlier_request")[-1:])[: 2 * MAX_QUERY_CHARS]
        return [spelling for word in _WORD.findall(earlier) for spelling in self._spellings(word, draft)]

    def _spellings(self, word: str, draft: Draft) -> list[str]:
        if word.startswith("#"):
            return [_known_tag(word[1:], draft) or word]
        if self._mentions.is_small(word) or self._mentions.is_particle(word):
            return []
        # The index finds a longer word before its particle by itself.
        if len(word) == 2 and any(word[1] in language.sure_particles for language in self._mentions.languages):
            return [word, word[0]]
        return [re.sub("['’]s$", "", word)]


def _is_an_open_question(draft: Draft) -> bool:
    """It asks, changes nothing, keeps nothing off limits, and points to no other place for the answer."""
    # "What did we choose?" may have been said in an earlier conversation, or written down.
    others = [task for task in draft.tasks.values() if task.effect != "think" and task.capability != "session_search"]
    if others or draft.known or draft.names_a_file:
        return False
    if any(step.mood == "forbidden" or step.has("except") or step.named("url", *KINDS) for step in draft.steps):
        return False
    return any(step.asks or step.text.endswith(("?", "？")) for step in draft.steps)


def _stands_out(key: str, span: Span, step: Step) -> bool:
    """Whether a title that the request does not call a note is there by more than chance."""
    before = step.request[step.span[0] : span[0]]
    is_capitalised = bool(before.strip()) and step.request[span[0]].isupper()
    is_long = " " in key or (len(key) > 2 and not key.isascii())
    return is_capitalised or is_long or before.endswith(tuple("\"'“‘"))


def _is_wanted(key: str, span: Span, step: Step, draft: Draft) -> bool:
    is_held = key in draft.workspace.evidence.texts("briefed_note") and not step.orders("read", "show")
    is_the_verb = step.verb is not None and step.verb.start == span[0]
    return not is_held and not is_the_verb and _consults(step, span)


def _places(found: Iterable[re.Match[str]], step: Step) -> list[Span]:
    """Where in the request the matches in a step's text stand."""
    return [(step.span[0] + match.start(), step.span[0] + match.end()) for match in found]


def _consults(step: Step, span: Span) -> bool:
    """Whether the step wants what is in the notes, and does not put something there or merely speak of them."""
    marker = step.marker(span)
    is_source = marker is not None and marker.means("inside", "source")
    if step.mood != "asked":
        return step.mood == "how" and is_source
    if step.asks or (step.has("question") and step.text.endswith("?")):
        return True
    if not step.verb:
        # "My notes: ..." and "In my notes, ..." head what follows.
        return step.request.startswith(":", span[1]) or (
            marker is not None and is_source and marker.start == step.span[0]
        )
    if marker is None:
        return False
    is_sent = step.orders("send") and (marker is step.verb or marker.means("object"))
    return is_sent or (step.orders("create", "send", "run") and marker.means("source"))


def _is_alone(step: Step) -> bool:
    return step.gives_no_order and len(step.other_words) <= 1


def _known_tag(tag: str, draft: Draft) -> str | None:
    """The vault's own tag that this spells, perhaps with a particle after it."""
    spelled = f"#{tag_key(tag)}"
    known = (name for name in draft.workspace.evidence.texts("note") if name.startswith("#"))
    fitting = (name for name in known if spelled == name or (spelled.startswith(name) and not spelled.isascii()))
    return max(fitting, key=len, default=None)


def _joined(words: list[str]) -> str:
    return " ".join(dict.fromkeys(words))[:MAX_QUERY_CHARS]
