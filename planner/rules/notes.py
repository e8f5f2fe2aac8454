"""Rules that read the operator's notes: by link, date, title or tag, or because they are asked for."""

import re

from ..graph import Argument
from ..note_names import TAG, name_key, tag_key
from .draft import Draft, Rule
from .lexicon import VERBS
from .note_mentions import KINDS, NoteMentions, has_vault, overlap
from .quoting import Span, blank
from .step import Step

MAX_NOTES = 6
MAX_SUBJECT_CHARS = 600
MAX_QUERY_CHARS = 200
_WORD = re.compile(r"#?[^\W_]+(?:[-./:'’_][^\W_]+)*")


class NoteRules:
    def __init__(self, mentions: NoteMentions) -> None:
        self._mentions = mentions
        self.rules = (
            Rule("link to a note", self._linked),
            Rule("daily note", self._daily),
            Rule("a note's title", self._titled),
            Rule("the user's notes", self._searched),
        )

    def _linked(self, step: Step, draft: Draft) -> None:
        for name in step.named("link"):
            if step.mood != "forbidden" and step.role(name) != "except" and not step.orders("schedule"):
                self._read(name.text, name.span, step, draft)

    def _daily(self, step: Step, draft: Draft) -> None:
        for name in step.named("day"):
            if _consults(step, name.span) or _is_alone(step):
                self._read(name.text, name.span, step, draft)

    def _titled(self, step: Step, draft: Draft) -> None:
        for name in step.named("title"):
            if (_consults(step, name.span) or _is_alone(step) or step.orders("edit")) and step.role(name) != "except":
                self._read(name.text, name.span, step, draft)
        if draft.work.on_files or step.named("notes", "url") or step.has("web", "live") or step.mood != "asked":
            return
        taken = [name.span for name in step.named(*KINDS, "path", "email")]
        for key, found in self._mentions.titles(step.request, step.span, draft.workspace):
            span = found.span()
            if not any(overlap(span, other) for other in taken) and self._is_meant(key, span, step, draft):
                taken.append(span)
                self._read(found[0], span, step, draft)

    def _is_meant(self, key: str, span: Span, step: Step, draft: Draft) -> bool:
        """Whether a title that the request does not call a note is there by more than chance."""
        is_held = key in draft.workspace.evidence.texts("briefed_note") and not step.orders("read", "show")
        if is_held or not _consults(step, span) or (step.verb and step.verb.start == span[0]):
            return False
        before = step.request[step.span[0] : span[0]]
        is_a_name = (before.strip() and step.request[span[0]].isupper()) or before.endswith(tuple("\"'“‘"))
        is_long = " " in key or (len(key) > 2 and not key.isascii())
        return bool(is_a_name or is_long or any(self._mentions.find("personal", step.text)))

    def _searched(self, step: Step, draft: Draft) -> None:
        if step.mood == "forbidden" or any(draft.tasks[task].capability == "read_note" for task in draft.work.tasks):
            return
        if "#" not in step.text and not any(language.is_hinted(step.text) for language in self._mentions.languages):
            return
        hidden = [(0, step.span[0]), *(name.span for name in step.named("link", "day", "title", "path", "quotation"))]
        text = blank(step.request[: step.span[1]], hidden)
        asked = [name.span for name in step.named("notes")]
        described, tagged = [], []
        if not has_vault(draft.workspace):
            asked = [found.span() for found in self._mentions.find("asked", text) if not draft.work.on_files]
        elif not draft.work.on_files:
            described = [found.span() for found in self._mentions.find("described", text) if not step.has("workspace")]
            tagged = [found for language in self._mentions.languages for found in language.tags(text)]
        has_tag = any(_known_tag(tag, draft) for tag in TAG.findall(text))
        is_wanted = (
            any(_consults(step, span) for span in (*asked, *described))
            or (has_tag and step.asks and not draft.work.on_files and not step.has("channel"))
            or (asked and not step.verb and any(self._mentions.find("bare", step.text)))
        )
        if not is_wanted:
            return
        words = [f"#{found['tag']}" for found in tagged]
        words += self._subject(step, [*asked[:MAX_NOTES], *(found.span() for found in tagged)], draft)
        if words := words or self._subject_nearby(step, draft):
            draft.add("search_notes", {"query": _joined(words)}, draft.after(step))
        elif has_vault(draft.workspace):
            draft.missing.append("what to look for in the notes")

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
        grammar = [cue for cue in step.having("lead", "question", "about", "then") if cue.tags.isdisjoint(VERBS)]
        dropped = [*leaving_out, *((cue.start, cue.end) for cue in (*grammar, step.verb) if cue)]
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


def _consults(step: Step, span: Span) -> bool:
    """Whether the step wants what is in the notes, and does not put something there or merely speak of them."""
    marker = step.marker(span)
    is_source = marker is not None and marker.means("inside", "source")
    if step.mood != "asked":
        return step.mood == "how" and is_source
    if step.asks or (step.has("question") and step.text.endswith("?")):
        return True
    if step.verb:
        is_sent = step.orders("send") and marker is not None and (marker is step.verb or marker.means("object"))
        return is_sent or (step.orders("create", "send", "run") and marker is not None and marker.means("source"))
    return step.request.startswith(":", span[1]) or (marker is not None and is_source and marker.start == step.span[0])


def _is_alone(step: Step) -> bool:
    return not step.verb and step.mood == "asked" and len(step.other_words()) <= 1


def _known_tag(tag: str, draft: Draft) -> str | None:
    """The vault's own tag that this spells, perhaps with a particle after it."""
    spelled = f"#{tag_key(tag)}"
    known = (name for name in draft.workspace.evidence.texts("note") if name.startswith("#"))
    fitting = (name for name in known if spelled == name or (spelled.startswith(name) and not spelled.isascii()))
    return max(fitting, key=len, default=None)


def _joined(words: list[str]) -> str:
    return " ".join(dict.fromkeys(words))[:MAX_QUERY_CHARS]
