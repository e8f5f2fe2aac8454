"""Splits a request into clauses, one for each order that it gives."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from ..intent.unknown_orders import UnknownOrders
from .clause import Clause, Mood, Name
from .file_format import Tag
from .lexicon import Cue, Lexicon
from .quoting import BLANK, Span, blank

MAX_NAMES_PER_CLAUSE = 32
MAX_LEAD_TERMS = 8

_SENTENCE = re.compile(r"(?:[^.!?;\n。！？；]|[.!?](?![\s.!?]|$)|(?<=\d)\.(?= \D))+[.!?;。！？；]*")
_NOTHING = re.compile(r"[\s*\"'`]*")
# The start of a sentence, perhaps with a bullet or a number, or a mark that ends a clause.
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
        return self.verb.means(*tags) or self.is_led_by(*tags)

    def is_led_by(self, *tags: Tag) -> bool:
        return any(cue.means(*tags) for cue in self.lead)


def sentences(text: str) -> list[Span]:
    return [sentence.span() for sentence in _SENTENCE.finditer(text)]


def split(words: str, names: list[Name], lexicon: Lexicon, unknown: UnknownOrders) -> list[Clause]:
    text = blank(words, (name.span for name in names))
    cues = lexicon.cues(text)
    cue_starts, name_starts = [cue.start for cue in cues], [name.span[0] for name in names]

    def cues_in(span: Span) -> list[Cue]:
        return cues[bisect_left(cue_starts, span[0]) : bisect_left(cue_starts, span[1])]

    clauses: list[Clause] = []
    for sentence in sentences(text):
        previous = None
        ordered: list[tuple[Clause, _Order | None]] = []
        for span, order in _spans(text, sentence, cues_in(sentence)):
            named = names[bisect_left(name_starts, span[0]) : bisect_left(name_starts, span[1])][:MAX_NAMES_PER_CLAUSE]
            clause = Clause(words, span, cues_in(span), named, order.verb if order else None)
            clause.mood = _mood(clause, order, previous.mood if previous else None)
            clause.follows = _follows(clause, previous or (clauses[-1] if clauses else None))
            ordered.append((previous := clause, order))
        _mark_unknown_orders([clause for clause, _ in ordered], text, sentence, cues_in(sentence), unknown)
        clauses += _in_order_of_time(ordered)
    return clauses


def _mark_unknown_orders(
    clauses: list[Clause], text: str, sentence: Span, cues: list[Cue], unknown: UnknownOrders
) -> None:
    """Marks the orders with an unknown verb. They are a guess, so they cut no clause and change no read."""
    names_a_file = any(clause.named("path", "glob", "link") for clause in clauses)
    mood: Mood = "asked"
    for start, end in unknown.verbs(text, sentence, cues, names_a_file):
        before = cues[: bisect_left(cues, start, key=lambda cue: cue.start)][-MAX_LEAD_TERMS:]
        order = _lead_up(text, [*before, Cue(start, end, frozenset(), "first")], len(before))
        clause = next((clause for clause in clauses if clause.span[0] <= start < clause.span[1]), clauses[-1])
        mood = _mood(clause, order, clause.mood if mood == "asked" else mood)
        if mood == "asked" and clause.unknown_order is None:
            clause.unknown_order = start


def _in_order_of_time(ordered: list[tuple[Clause, _Order | None]]) -> list[Clause]:
    """Puts clauses in the order of time. "Before you send it, check it" is told backwards."""
    clauses = [clause for clause, _ in ordered]
    if len(clauses) == 1:
        return clauses
    for index, (clause, order) in enumerate(ordered):
        if order and order.says("before"):
            clause.follows = True
            if index == 0:
                clauses.append(clauses.pop(0))
                if _leaves_its_object_unsaid(clauses[0]):
                    clauses[0].names = clause.names
        elif order and order.says("after"):
            ordered[index - 1 if index else 1][0].follows = True
            if index:
                clauses[index - 1], clauses[index] = clauses[index], clauses[index - 1]
    return clauses


def _leaves_its_object_unsaid(clause: Clause) -> bool:
    return not clause.names and (clause.has("it", "them") or not clause.other_words)


def _spans(text: str, sentence: Span, cues: list[Cue]) -> Iterator[tuple[Span, _Order | None]]:
    orders = list(_orders(text, sentence[0], cues))
    if job := _job(text, orders, cues):
        yield sentence, job
        return
    start = sentence[0]
    if orders and not orders[0].verb.trails and _is_question(cues, orders[0]):
        yield (start, orders[0].start), None
        start = orders[0].start
    for order, following in zip(orders, [*orders[1:], None], strict=False):
        end = _clause_end(text, sentence[1], order, following)
        yield (start, end), order
        start = end
    if start < sentence[1]:
        yield (start, sentence[1]), None


def _clause_end(text: str, sentence_end: int, order: _Order, following: _Order | None) -> int:
    if not order.verb.trails:
        return max(following.start, order.verb.end) if following else sentence_end
    is_last_word = not following and not text[order.verb.end : sentence_end].strip(" .!?")
    return sentence_end if is_last_word else order.verb.end


def _orders(text: str, sentence_start: int, cues: list[Cue]) -> Iterator[_Order]:
    """The verbs that give orders. Where verbs come first, only its place tells one from a noun."""
    first: Cue | None = None
    for index, cue in enumerate(cues):
        if not cue.is_verb:
            continue
        order = _lead_up(text, cues, index)
        if cue.verb_position != "first" or _is_told(text, sentence_start, cues, index, order, first):
            first = first or cue
            yield order


def _is_told(text: str, sentence_start: int, cues: list[Cue], index: int, order: _Order, first: Cue | None) -> bool:
    """Whether a verb gives an order. `first` is the verb of the sentence's first order, if there has been one."""
    verb = order.verb
    if verb.means("passive"):
        return order.says("must", "not") and not cues[0].means("question")
    # In "write a script that finds logs and deletes them", nobody is told to delete.
    if verb.means("describes") and first and not first.means("describes"):
        return False
    earlier = cues[index - len(order.lead) - 1] if index > len(order.lead) else None
    if _names_a_kind_of_file(cues, index) or (earlier and _continues_an_infinitive(cues, index, earlier, order)):
        return False
    if verb.means("schedule") and earlier and earlier.means("seconds", "period"):
        return True  # "In ten minutes remind me"
    return (not first and _follows_a_time(text, cues[0], order)) or _opens_clause(text, sentence_start, order)


def _names_a_kind_of_file(cues: list[Cue], index: int) -> bool:
    """Whether a verb only names a kind of file, as "text" does in "text files"."""
    return cues[index].means("kind") and any(noun.means("file", "files") for noun in cues[index + 1 : index + 2])


def _continues_an_infinitive(cues: list[Cue], index: int, earlier: Cue, order: _Order) -> bool:
    """Whether a verb goes on with an infinitive, as "delete" does in "a script to find and delete logs"."""
    if not earlier.is_verb or earlier.end + 2 < order.start:
        return False
    return any(cue.means("into") and cue.end + 1 == earlier.start for cue in cues[max(index - 10, 0) : index])


def _follows_a_time(text: str, when: Cue, order: _Order) -> bool:
    """Whether an order comes right after its time, as in "every Monday at 9 send"."""
    if not when.means("recurring", "later"):
        return False
    between = text[when.end : order.start]
    return len(between) < 16 and (not between.strip() or bool(_TIME_OF_DAY.search(between)))


def _lead_up(text: str, cues: list[Cue], index: int) -> _Order:
    """The verb at that index, with the small words and adverbs right before it: "and then please quickly"."""
    order = _Order(cues[index], cues[index].start, [])
    for cue in reversed(cues[max(index - MAX_LEAD_TERMS, 0) : index]):
        if adverb := _ADVERB.search(text, max(cue.end, order.start - 24), order.start):
            order.start = adverb.start()
        leads = cue.means(*_OPENERS, "filler", "must", "manner") and not cue.is_verb
        if not leads or not _NOTHING.fullmatch(text, cue.end, order.start):
            break
        order.lead.append(cue)
        order.start = cue.start
    if adverb := _ADVERB.search(text, max(order.start - 24, 0), order.start):
        order.start = adverb.start()
    return order


def _opens_clause(text: str, sentence_start: int, order: _Order) -> bool:
    if order.is_led_by(*_OPENERS):
        return True
    start = max(sentence_start, order.start - 12)
    # Further in, the start of the excerpt must not pass for the start of the sentence.
    padding = BLANK * 8 if start > sentence_start else ""
    return bool(_BREAK.search(padding + text[start : order.start]))


def _is_question(cues: list[Cue], order: _Order) -> bool:
    """Whether a question stands before the first order, as in "what is in a.md, and delete b.md"."""
    return cues[0].means("question") and cues[0].end < order.start - 4 and not order.says("not", "how")


def _job(text: str, orders: list[_Order], cues: list[Cue]) -> _Order | None:
    """The order to schedule, if a sentence asks to have something done later or again and again."""
    if not orders or orders[0].says("not", "how") or cues[0].means("question"):
        return None
    first = orders[0].verb
    when = next((cue for cue in cues if cue.means("recurring", "later")), None)
    if first.means("schedule") or (when and _is_put_off(text, first, when)):
        return _Order(first._replace(tags=frozenset({"schedule"})), orders[0].start, [])
    return None


def _is_put_off(text: str, verb: Cue, when: Cue) -> bool:
    """Whether the time is that of the order itself, unlike in "show my meetings tomorrow at nine"."""
    if verb.means("send", "run", "operate", "publish", "remove", "move"):
        return True
    recurs = when.means("recurring") and not verb.means("create", "edit", "remember")
    is_counted_from_now = when.means("later") and text[when.start - 1 : when.start].isdigit()
    time_comes_first = when.start < verb.start and not verb.means("remember") and not verb.trails
    return recurs or is_counted_from_now or time_comes_first


def _mood(clause: Clause, order: _Order | None, carried: Mood | None) -> Mood:
    """Whether a clause asks, forbids or asks how. The last two carry on from the clause before, as over "or"."""
    if not order:
        return "how" if carried == "how" or clause.has("how") else "asked"
    if (order.says("not") and not order.is_led_by("neutral")) or (carried == "forbidden" and order.says("or")):
        return "forbidden"
    return "how" if order.says("how", "manner") or (carried == "how" and not order.is_led_by("lead")) else "asked"


def _follows(clause: Clause, previous: Clause | None) -> bool:
    ends_in_then = previous is not None and previous.verb is not None and previous.verb.means("then")
    return ends_in_then or any(cue is not clause.verb for cue in clause.having("then"))
