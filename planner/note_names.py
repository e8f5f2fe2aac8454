"""How a request or a note spells a link, a tag and a note's name. Standard library only: the worker uses it too."""

import re
import unicodedata

TAG = re.compile(r"(?<![^\s(,])#((?=\d*+[^\W\d]|\d++[/-]\D)[\w/-]++)")
LINK = re.compile(r"\[\[([^\[\]|#\n]++)(?:#([^\[\]|\n]*+))?(?:\|[^\[\]\n]*+)?\]\]")
WORD = re.compile(r"[^\W_]+")


def tag_key(tag: str) -> str:
    return unicodedata.normalize("NFKC", tag).casefold().strip("/")


def name_key(name: str) -> str:
    """The same for two spellings that differ only in case, punctuation or Unicode form."""
    folded = tag_key(name.encode(errors="replace").decode())
    return " ".join(WORD.findall(folded)) or folded.strip()
