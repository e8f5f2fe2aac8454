"""A generated vault: the notes that answer the questions, among many that use the same words at random."""

import random
import re
from itertools import accumulate
from pathlib import Path

from .brain_questions import QUESTIONS

_FUNCTION_WORDS = "the of and to a in is it for on was with at by I we my this that what when who how which where did"
_LATIN = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in "aeiou"]
_VOCABULARY = 40_000
_NOTES_PER_FOLDER = 200


def generate(vault: Path, count: int) -> int:
    """Returns its size in bytes. The same count gives the same vault."""
    chance = random.Random(count)
    english = _vocabulary(chance, _FUNCTION_WORDS.split(), _LATIN, "[A-Za-z]{3,}")
    korean = _vocabulary(chance, [], [chr(code) for code in range(0xAC00, 0xD7A4, 14)], "[가-힣]{2,}")
    han = _vocabulary(chance, [], [chr(code) for code in range(0x4E00, 0x9FA0, 9)], "[一-龥]{2}|[ァ-ー]{2,}")
    zipf = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))
    notes = {f"Kept/{name}.md": text for _, _, name, text in QUESTIONS}
    for number in range(count - len(notes)):
        words, gap = chance.choices([(english, " "), (korean, " "), (han, "")], [85, 10, 5])[0]

        def some(least: int, most: int, words: list[str] = words, gap: str = gap) -> str:
            return gap.join(chance.choices(words, cum_weights=zipf, k=chance.randint(least, most)))

        sections = [f"## {some(1, 3)}\n{some(20, 60)}.\n\n{some(10, 50)}.\n" for _ in range(chance.randint(1, 4))]
        matter = f"---\ntags: [{some(1, 1)}]\ncreated: 2025-01-{number % 28 + 1:02}\n---\n"
        path = f"Area {number // _NOTES_PER_FOLDER}/{some(2, 4)} {number}.md"
        notes[path] = f"{matter}{''.join(sections)}See [[{some(2, 3)}]].\n"
    for path, text in notes.items():
        (vault / path).parent.mkdir(parents=True, exist_ok=True)
        (vault / path).write_text(text, encoding="utf-8")
    return sum(len(text.encode()) for text in notes.values())


def _vocabulary(chance: random.Random, commonest: list[str], syllables: list[str], real_word: str) -> list[str]:
    """Invented words, with those of the questions and answers at ranks from 100 to 20,000."""
    words = ["".join(chance.choices(syllables, k=chance.randint(2, 3))) for _ in range(_VOCABULARY)]
    words[: len(commonest)] = commonest
    real = {word.lower() for row in QUESTIONS for word in re.findall(real_word, " ".join(row[1:]))}
    for word in sorted(real.difference(commonest)):
        words[int(100 * 200 ** chance.random())] = word
    return words
