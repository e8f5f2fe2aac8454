"""The index's stored format."""

import unicodedata
import zlib
from enum import IntEnum

from ....planner.language.name_forms import name_key, tag_key
from ..text.markdown import Note
from ..text.paths import date_key, link_key, stem, without_suffix
from ..text.words import TOKENIZER, SearchQuery

VERSION = 6
"""Raise it also when a note would be parsed, withheld or split into words differently."""
SCHEMA = f"""
    CREATE TABLE notes (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, size INTEGER NOT NULL, modified_ns INTEGER NOT NULL,
        changed_ns INTEGER NOT NULL, digest INTEGER NOT NULL);
    CREATE TABLE keys (
        key TEXT NOT NULL, kind INTEGER NOT NULL, note INTEGER NOT NULL, PRIMARY KEY (key, kind, note)) WITHOUT ROWID;
    CREATE INDEX keys_of_note ON keys (note);
    CREATE VIRTUAL TABLE words USING fts5(title, aliases, headings, tags, body, tokenize = '{TOKENIZER}');
"""


class Kind(IntEnum):
    """What a key is to its note. Up to `DATE` they are names, strongest first."""

    PATH = 0
    FILE = 1
    TITLE = 2
    ALIAS = 3
    DATE = 4
    TAG = 5
    LINK = 6


def keys_of(path: str, note: Note | None = None) -> set[tuple[str, Kind]]:
    """The names, tags and links under which a note is found. Without the note, those that its path gives."""
    keys = {(name_key(without_suffix(path)), Kind.PATH), (name_key(stem(path)), Kind.FILE)}
    if day := date_key(path):
        keys.add((day, Kind.DATE))
    if note:
        keys.update((name_key(title), Kind.TITLE) for title in note.titles)
        keys.update((name_key(alias), Kind.ALIAS) for alias in note.aliases)
        keys.update((link_key(target), Kind.LINK) for target in note.links)
        for parts in (tag_key(tag).split("/") for tag in note.tags):
            keys.update(("/".join(parts[:depth]), Kind.TAG) for depth in range(1, len(parts) + 1))
    return keys


def digest_of(text: str) -> int:
    """A short digest of a note's text, to narrow down which notes may have that text."""
    return zlib.crc32(unicodedata.normalize("NFC", text).strip().encode())


def required_keys(query: SearchQuery) -> set[tuple[str, Kind]]:
    return {(tag, Kind.TAG) for tag in query.tags} | {(link, Kind.LINK) for link in query.links}


def having_keys(query: SearchQuery, note: str) -> tuple[str, list[object]]:
    """An SQL condition, with its parameters, that the column `note` names a note with the query's tags and links."""
    keys = required_keys(query)
    conditions = [f"{note} IN (SELECT note FROM keys WHERE key = ? AND kind = ?)" for _ in keys]
    return " AND ".join(conditions) or "TRUE", [part for key in keys for part in key]
