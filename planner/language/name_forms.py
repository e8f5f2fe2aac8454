"""How a log, a link, a tag and a note's name are spelled. Standard library only, since the workers use it too."""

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
HERMES_LOGS = ("gateway", "agent", "errors")
_LOG = re.compile(
    r"""(?: \.(?:log|err)(?:[.-][\d-]+)? | (?:^|/)(?:nohup\.out|syslog|\w+_log|log\.txt)
          | (?:^|/)logs?/[^/]+\.(?:txt|out|jsonl) | (?:^|/)var/log/[^/.]+ )$""",
    re.VERBOSE | re.IGNORECASE,
)
# These are named like logs, and written by people.
_DOCUMENT = re.compile(r"(?:^|/)change[._-]?log[^/]*$", re.IGNORECASE)


def tag_key(tag: str) -> str:
    return unicodedata.normalize("NFKC", tag).casefold().strip("/")


def name_key(name: str) -> str:
    """A name in the form for comparing, which ignores case, punctuation and Unicode form."""
    folded = tag_key(name.encode(errors="replace").decode())
    return " ".join(WORD.findall(folded)) or folded.strip()


def is_log(path: str) -> bool:
    return bool(_LOG.search(path)) and not _DOCUMENT.search(path)
