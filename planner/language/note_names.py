"""How a request or a note spells a link, a tag and a note's name. Standard library only: the worker uses it too."""

import re
import unicodedata

# Hindi, Thai and many more write vowels as marks, which `\w` does not match. Listing all of Unicode would be slow.
_WHERE_MARKS_ARE = (range(0x300, 0x1E00), range(0x3099, 0x309B), range(0xA800, 0xAC00), range(0x11000, 0x11800))
MARKS = "".join(mark for block in _WHERE_MARKS_ARE for mark in map(chr, block) if unicodedata.category(mark)[0] == "M")
LETTERS = rf"[^\W_]++(?:[{MARKS}]++[^\W_]*+)*+"
"""A pattern for a run of letters and digits, with their marks."""

TAG = re.compile(rf"(?<![^\s(,])#((?=\d*+[^\W\d]|\d++[/-]\D)[\w/{MARKS}\u200c\u200d-]++)")
LINK = re.compile(r"\[\[([^\[\]|#\n]++)(?:#([^\[\]|\n]*+))?(?:\|[^\[\]\n]*+)?\]\]")
WORD = re.compile(LETTERS)


def tag_key(tag: str) -> str:
    return unicodedata.normalize("NFKC", tag).casefold().strip("/")


def name_key(name: str) -> str:
    """The same for two spellings that differ only in case, punctuation or Unicode form."""
    folded = tag_key(name.encode(errors="replace").decode())
    return " ".join(WORD.findall(folded)) or folded.strip()
