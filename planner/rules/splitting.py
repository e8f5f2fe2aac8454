"""Splits a request into steps, one for each order that it gives."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .language import Tag
from .lexicon import VERBS, Cue, Lexicon
from .quoting import BLANK, Span, blank
from .step import Name, Step

MAX_NAMES_PER_STEP = 40

_SENTENCE = re.compile(r"(?:[^.!?;\n。！？；]|[.!?](?![\s.!?]|$)|(?<=\d)\.(?= \D))+[.!?;。！？；]*")
_NOTHING = re.compile(r"[\s*\"'`]*")
_BREAK = re.compile(r"(?:^\W{0,4}\w?\W{0,3}|[,:—–，：、&]| -)[\s*]*$")
_TIME_OF_DAY = re.compile(r"\d ?(?:[ap]\.?m\.? )?$", re.IGNORECASE)
_OPENERS: tuple[Tag, ...] = ("lead", "and", "or", "then", "not", "how", "before", "after")
_ADVERB = re.compile(r"\b[a-z]{3,20}ly $", re.IGNORECASE)


@dataclass
class _Order:
    verb: Cue
    start: int
    """Of the words that lead up to the verb."""
    lead: list[Cue]

    def says(self, *tags: Tag) -> bool:
        return any(cue.means(*tags) for cue in (*self.lead, self.verb))


def split(words: str, names: list[Name], lexicon: Lexicon) -> list[Step]:
    text = blank(words, (name.span for name in names))
    cues = lexicon.cues(text)
    cue_starts, name_starts = [cue.start for cue in cues], [name.span[0] for name in names]

    def cues_in(span: Span) -> list[Cue]:
        return cues[bisect_left(cue_starts, span[0]) : bisect_left(cue_starts, span[1])]

    steps: list[Step] = []
    for sentence in _SENTENCE.finditer(text):
        previous = None
        clauses: list[tuple[Step, _Order | None]] = []
        for span, order in _clauses(text, sentence.span(), cues_in(sentence.span())):
            named = names[bisect_left(name_starts, span[0]) : bisect_left(name_starts, span[1])][:MAX_NAMES_PER_STEP]
            step = Step(words, span, cues_in(span), named, order.verb if order else None)
            step.mood = _mood(step, order, previous)
            step.follows = _follows(step, previous or (steps[-1] if steps else None))
            clauses.append((previous := step, order))
        steps += _in_order_of_time(clauses)
    return steps


def _in_order_of_time(clauses: list[tuple[Step, _Order | None]]) -> list[Step]:
    """ "Before you send it, check it" and "send it after you check it" are told backwards."""
    steps = [step for step, _ in clauses]
    for index, (step, order) in enumerate(clauses if len(clauses) > 1 else ()):
        if order and order.says("before"):
            step.follows = True
            if index == 0:
                steps.append(steps.pop(0))
                if not steps[0].names and (steps[0].has("it", "them") or not steps[0].other_words()):
                    steps[0].names = step.names
        elif order and order.says("after"):
            clauses[index - 1 if index else 1][0].follows = True
            if index:
                steps[index - 1], steps[index] = steps[index], steps[index - 1]
    return steps


def _clauses(text: str, sentence: Span, cues: list[Cue]) -> Iterator[tuple[Span, _Order | None]]:
    orders = list(_orders(text, sentence[0], cues))
    if job := _job(text, orders, cues):
        yield sentence, job
        return
    start = sentence[0]
    if orders and orders[0].verb.verb_position != "last" and _is_question(cues, orders[0]):
        yield (start, orders[0].start), None
        start = orders[0].start
    for order, following in zip(orders, [*orders[1:], None], strict=False):
        if order.verb.verb_position == "last":
            end = order.verb.end if following or text[order.verb.end : sentence[1]].strip(" .!?") else sentence[1]
        else:
            end = max(following.start, order.verb.end) if following else sentence[1]
        yield (start, end), order
        start = end
    if start < sentence[1]:
        yield (start, sentence[1]), None


def _orders(text: str, sentence_start: int, cues: list[Cue]) -> Iterator[_Order]:
    ordered: list[Cue] = []
    for index, cue in enumerate(cues):
        if cue.tags.isdisjoint(VERBS):
            continue
        order = _lead_up(text, cues, index)
        earlier = cues[index - len(order.lead) - 1] if index > len(order.lead) else None
        # In "a script that finds logs and deletes them", and in "a script to find and delete logs", nobody is told to.
        describes = cue.means("describes") and ordered and not ordered[0].means("describes")
        continues = (
            earlier is not None
            and earlier.end + 2 >= order.start
            and _is_infinitive(cues[max(index - 10, 0) : index], earlier)
        )
        is_noun = cue.means("kind") and any(noun.means("file", "files") for noun in cues[index + 1 : index + 2])
        is_timed = not ordered and cues[0].means("recurring", "later") and _follows_a_time(text, cues[0], order)
        is_timed |= cue.means("schedule") and earlier is not None and earlier.means("seconds", "period")
        is_told = (is_timed or _opens_clause(text, sentence_start, order)) and not (describes or continues or is_noun)
        if cue.means("passive"):
            is_told = order.says("must", "not") and not cues[0].means("question")
        if cue.verb_position != "first" or is_told:
            ordered.append(cue)
            yield order


def _follows_a_time(text: str, when: Cue, order: _Order) -> bool:
    """As in "every Monday at 9 send"."""
    between = text[when.end : order.start]
    return len(between) < 16 and (not between.strip() or bool(_TIME_OF_DAY.search(between)))


def _is_infinitive(cues: list[Cue], verb: Cue) -> bool:
    return bool(verb.tags & VERBS) and any(cue.means("into") and cue.end + 1 == verb.start for cue in cues)


def _lead_up(text: str, cues: list[Cue], index: int) -> _Order:
    order = _Order(cues[index], cues[index].start, [])
    for cue in reversed(cues[max(index - 8, 0) : index]):
        if adverb := _ADVERB.search(text, max(cue.end, order.start - 24), order.start):
            order.start = adverb.start()
        leads = cue.means(*_OPENERS, "filler", "must", "manner") and cue.tags.isdisjoint(VERBS)
        if not leads or not _NOTHING.fullmatch(text, cue.end, order.start):
            break
        order.lead.append(cue)
        order.start = cue.start
    if adverb := _ADVERB.search(text, max(order.start - 24, 0), order.start):
        order.start = adverb.start()
    return order


def _opens_clause(text: str, sentence_start: int, order: _Order) -> bool:
    before = text[max(sentence_start, order.start - 12) : order.start]
    joined = any(cue.means(*_OPENERS) for cue in order.lead)
    return joined or bool(_BREAK.search(before if order.start - sentence_start <= 12 else BLANK * 8 + before))


def _is_question(cues: list[Cue], order: _Order) -> bool:
    """In "what is in a.md, and delete b.md" the first half stands alone."""
    return cues[0].means("question") and cues[0].end < order.start - 4 and not order.says("not", "how")


def _job(text: str, orders: list[_Order], cues: list[Cue]) -> _Order | None:
    """What a sentence asks to have done later, or again and again, is one step and is not done now."""
    if not orders or orders[0].says("not", "how") or cues[0].means("question"):
        return None
    first = orders[0].verb
    when = next((cue for cue in cues if cue.means("recurring", "later")), None)
    # "Add a job that runs every day" edits a file, and "show my meetings tomorrow at nine" asks now.
    is_timed = when is not None and (
        first.means("send", "run", "operate", "publish", "remove", "move")
        or (when.means("recurring") and not first.means("create", "edit", "remember"))
        or (when.means("later") and text[when.start - 1 : when.start].isdigit())
        or (when.start < first.start and not first.means("remember") and first.verb_position != "last")
    )
    if is_timed or first.means("schedule"):
        return _Order(first._replace(tags=frozenset({"schedule"})), orders[0].start, [])
    return None


def _mood(step: Step, order: _Order | None, previous: Step | None) -> Literal["asked", "forbidden", "how"]:
    if order and order.says("not") and not any(cue.means("neutral") for cue in order.lead):
        return "forbidden"
    if previous and previous.mood == "forbidden" and order and order.says("or"):
        return "forbidden"
    carried = (
        previous is not None and previous.mood == "how" and not (order and any(c.means("lead") for c in order.lead))
    )
    return "how" if carried or (order.says("how", "manner") if order else step.has("how")) else "asked"


def _follows(step: Step, previous: Step | None) -> bool:
    ends_in_then = previous is not None and previous.verb is not None and previous.verb.means("then")
    return ends_in_then or any(cue is not step.verb for cue in step.having("then"))
