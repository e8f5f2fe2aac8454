"""Splits a turn's entry into what is kept for good and its detail, which is compressed and may later be removed.

The kept part holds the detail's digest, so the chain covers the detail while it is there and stays sound without it.
"""

import hashlib
import json
import zlib
from typing import Any

from .receipt import KeptScores

Body = dict[str, Any]
KEPT_ASKED_CHARS = 80
DIGEST = "detail_digest"
_DETAIL = ("asked", "evidence", "turn", "flags", "cwd", "roots", "plan", "calls", "scores")
_WHEN_REMOVED: Body = {"evidence": [], "flags": [], "cwd": None, "roots": [], "plan": None, "detail_removed": True}
# Part of the stored format: what was packed with it cannot be unpacked with any other.
_DICTIONARY = (
    b'"search_notes""read_note""session_search""terminal""write_file""patch""think""goal":"command":"query":'
    b'"the layer only records writes""left to the agent\'s judgement""effect":"write""verdict":"shadow""left"'
    b'"search_files","arguments":{"pattern":"*","target":"content","depth":"lay of the land""skipped""simulated"'
    b'{"asked":"","evidence":[{"source":"workspace","pieces":},{"source":"session","pieces":},{"source":"skills",'
    b'"pieces":},{"source":"conversation","pieces":}],"turn":"","flags":["SHADOW","READ"],"cwd":"/home/","roots":["/'
    b'"scores":{"precision":1.0,"recall":null,"avoidable_calls":0,"briefed":[],"read_again":[],"unused":[],"missed":[],'
    b'"unforeseen_writes":[],"capabilities":{"read_file":{"planned":1,"confirmed":0,"actual":0,"foreseen":0}}}'
    b'"calls":[{"tool":"read_file","arguments":{"path":""},"round":1,"status":"ok"},'
    b'"plan":{"tasks":[{"id":"t1","capability":"read_file","arguments":{"path":".md"},"effect":"read","needs":[],'
    b'"reason":"named in the request","risk":null,"verdict":"brief","rule":"named in the request","wave":1,'
    b'"lifecycle":["planned","ready","running","done"],"detail":""}],"missing":[],"known":[]}'
)


def split(body: Body, scores: KeptScores) -> tuple[Body, bytes]:
    packer = zlib.compressobj(9, wbits=-zlib.MAX_WBITS, zdict=_DICTIONARY)
    detail = json.dumps({name: body[name] for name in _DETAIL if name in body}, separators=(",", ":"))
    packed = packer.compress(detail.encode()) + packer.flush()
    kept = {name: value for name, value in body.items() if name not in _DETAIL}
    if "asked" in body:
        kept["asked"] = body["asked"][:KEPT_ASKED_CHARS]
    kept |= {name: value for name, value in scores._asdict().items() if value}
    return {**kept, DIGEST: digest(packed)}, packed


def digest(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()[:32]


def join(stored: str, packed: bytes | None) -> Body:
    """An entry's body as it was written, or what is left of it."""
    kept: Body = json.loads(stored)
    if not kept.pop(DIGEST, None):
        return kept
    if packed is None:
        return {**_WHEN_REMOVED, **kept}
    kept = {name: value for name, value in kept.items() if name not in KeptScores._fields}
    try:
        return {**kept, **json.loads(zlib.decompressobj(-zlib.MAX_WBITS, _DICTIONARY).decompress(packed))}
    except zlib.error as error:
        raise ValueError(error) from error


def merged(receipt: str, opened: str, opening_detail: bytes | None, *closing: Any) -> Body:
    """A whole receipt, from its id and `schema.BODIES`: the closing entry laid over the opening."""
    closed = join(*closing) if closing and closing[0] else {}
    return {"id": receipt, **join(opened, opening_detail), "outcome": "unknown", **closed}
