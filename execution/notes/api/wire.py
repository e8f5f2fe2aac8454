"""The second half of a request to the read API. It needs nothing but a connected descriptor."""

import json
import os
import select
import time
from collections.abc import Mapping
from typing import Any

from ...sandbox.protocol import Skip
from ..lookup import Excerpt, NoteHit

MAX_ANSWER_BYTES = 1 << 20
_NOT_THE_API = "what answers at the notes' url is not the read API"


def finish(connection: int, question: Mapping[str, object], stop_at: float) -> list[Any]:
    """Send the body of the request that `remote.begin` opened, and return the answer. Raises `Skip`."""
    body = json.dumps(question).encode()
    unsent, answer = b"Content-Length: %d\r\n\r\n%s" % (len(body), body), bytearray()
    try:
        while unsent:
            _wait(connection, select.POLLOUT, stop_at)
            unsent = unsent[os.write(connection, unsent) :]
        while len(answer) <= MAX_ANSWER_BYTES:
            _wait(connection, select.POLLIN, stop_at)
            if not (chunk := os.read(connection, 1 << 16)):
                break
            answer += chunk
    except OSError as error:
        raise Skip(f"the notes server broke off: {error.strerror}") from None
    try:
        document = json.loads(answer.partition(b"\r\n\r\n")[2])
        if "error" in document:
            raise Skip(f"the notes server says: {str(document['error'])[:200]}")
        return list(document["results"])
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Skip(_NOT_THE_API) from None


def hits(results: list[Any]) -> list[NoteHit]:
    """Checks another machine's hits, so that a wrong answer costs the turn only its notes."""
    try:
        return [_hit(hit) for hit in results]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Skip(_NOT_THE_API) from None


def _hit(sent: Mapping[str, Any]) -> NoteHit:
    hit = NoteHit(
        path=_text(sent["path"]),
        title=_text(sent["title"]),
        passages=[Excerpt(heading=_text(p["heading"]), text=_text(p["text"])) for p in sent["passages"]],
        whole=bool(sent["whole"]),
        match=float(sent["match"]),
        file=_text(sent["file"] if "file" in sent else f"/{sent['path']}"),
    )
    if "text" in sent:
        hit["text"] = _text(sent["text"])
    return hit


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()


def _wait(connection: int, event: int, stop_at: float) -> None:
    waiting = select.poll()
    waiting.register(connection, event)
    seconds = stop_at - time.monotonic()
    if seconds <= 0 or not waiting.poll(seconds * 1000):
        raise Skip("the notes server did not answer in time")
