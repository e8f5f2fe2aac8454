"""What a request spells out: paths, globs, identifiers, quotations and addresses."""

import re
from collections.abc import Iterator

from ..evidence import Entry
from ..mentions import Spelling, addresses, cut, is_path_shaped, line_suffix, spellings
from .step import Name
from .workspace import EXTENSIONS, Workspace, extension

_GLOB = re.compile(r"[^\s]*\*[^\s]*")
_ROOTED = re.compile(r"~$|(?:~|\.\.?|\$HOME)/|/[A-Za-z0-9_.]|\.[a-z][\w.-]+$")
_HYPHENATED_KIND = re.compile(r"\.(\w+)-[^\W\d]+$")
_IDENTIFIER = re.compile(
    r"[A-Za-z_][\w.]*_[\w.]*|_\w+|[a-z]{2,}(?:[A-Z][a-z0-9]+)+|(?:[A-Z][a-z0-9]+){2,}|TODOs?|FIXMEs?", re.ASCII
)
# Products, not files.
_LIBRARIES = frozenset({"node.js", "next.js", "nuxt.js", "vue.js", "react.js", "three.js", "d3.js", "express.js"})


def find_names(words: str, workspace: Workspace) -> list[Name]:
    """In order. A name of several words takes the place of those inside it."""
    names: list[Name] = []
    for name in sorted(_all_names(words, workspace), key=lambda name: (name.span[0], -name.span[1])):
        if not names or name.span[0] >= names[-1].span[1]:
            names.append(name)
    return names


def _all_names(words: str, workspace: Workspace) -> Iterator[Name]:
    for start, end in addresses(words):
        address = words[start:end]
        yield Name((start, end), "url" if address.startswith(("http", "www.")) else "email", address)
    for spelling in spellings(words):
        if name := _existing(words, spelling, workspace) or _unknown(words, spelling):
            yield name


def _existing(words: str, spelling: Spelling, workspace: Workspace) -> Name | None:
    """A bare word is left to the words around it, which say whether a file is meant."""
    for span in sorted((spelling.span, *spelling.others), key=lambda span: span[0] - span[1]):
        text = cut(words, span)
        is_spelled = spelling.quoted or is_path_shaped(text)
        if entries := (workspace.matches(text) if is_spelled else []) or _module(text, workspace):
            if not is_path_shaped(text) and words[span[0] - 1] != "`" and entries[0].kind == "folder":
                return None
            return _path(words, span, text, tuple(entries))
    return None


def _module(text: str, workspace: Workspace) -> list[Entry]:
    """`shop.cart.total` is in shop/cart.py."""
    parts = text.split(".")
    if not 2 <= len(parts) <= 6 or parts[-1] in EXTENSIONS or not all(map(str.isidentifier, parts)):
        return []
    return workspace.matches("/".join(parts) + ".py") or (
        workspace.matches("/".join(parts[:-1]) + ".py") if len(parts) > 2 else []
    )


def _unknown(words: str, spelling: Spelling) -> Name | None:
    span = spelling.others[0] if spelling.quoted and spelling.others else spelling.span
    text = cut(words, span)
    if _GLOB.fullmatch(text) and (spelling.quoted or "." in text or "/" in text or _is_wildcard(text)):
        return Name(span, "glob", text)
    if text.startswith(".") and text[1:].lower() in EXTENSIONS - {"env"}:
        return Name(span, "glob", f"*{text}")
    if (kind := _HYPHENATED_KIND.match(text)) and kind[1].lower() in EXTENSIONS - {"env"}:
        return Name((span[0], span[0] + kind.end(1)), "glob", f"*.{kind[1]}")
    if text == "/" or _looks_like_a_path(text):
        return _path(words, span, text, ())
    called = text.removesuffix("()")
    is_call = called.isidentifier() and called.isascii() and (called != text or words.startswith("()", span[1]))
    if is_call or _IDENTIFIER.fullmatch(text):
        return Name(span, "identifier", called.removesuffix("s") if called[:4] in ("TODO", "FIXM") else called)
    return Name(spelling.span, "quotation", words[slice(*spelling.span)]) if spelling.quoted else None


def _is_wildcard(text: str) -> bool:
    """`report*` is one; `*really*` and `3*4` are not."""
    return text.count("*") == 1 and len(text) > 2 and (text[0] == "*" or text[-1] == "*") and text.strip("*").isalpha()


def _looks_like_a_path(text: str) -> bool:
    if text.lower() in _LIBRARIES or text.count(" ") > 3 or not text.isprintable():
        return False
    has_extension = extension(text) in EXTENSIONS and len(text) > 3
    return has_extension or (
        " " not in text and (bool(_ROOTED.match(text)) or (len(text.strip("/")) > 1 and text.endswith("/")))
    )


def _path(words: str, span: tuple[int, int], text: str, entries: tuple[Entry, ...]) -> Name:
    start = span[0] - len("@file:") if words.endswith("@file:", 0, span[0]) else span[0]
    if suffix := line_suffix(words, span[1]):
        return Name((start, suffix[2]), "path", text, entries, lines=suffix[:2])
    return Name((start, span[1]), "path", text, entries)
