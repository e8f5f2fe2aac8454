"""The ingestion API. It can add a note, and it gives none back."""

import socket
import threading
from functools import partial
from typing import Any

from ....planner.errors import PlannerError, RequestError
from ..ingest import Inbox
from .serving import Answer, Api, Rejected, text_field

MAX_REQUEST_BYTES = 4 << 20
# Each request starts indexers, which would only wait for one another.
_one_at_a_time = threading.Lock()


def serve(listener: socket.socket, token: str, inbox: Inbox) -> None:
    Api(listener, token, {"/v1/notes": partial(_add, inbox)}, MAX_REQUEST_BYTES).serve_forever(poll_interval=3600)


def _add(inbox: Inbox, request: dict[str, Any]) -> Answer:
    name, text = text_field(request, "name"), text_field(request, "text")
    with _one_at_a_time:
        inbox.catch_up()
        try:
            result = inbox.add(name, text, "ingestion API", "the sender holds the ingestion token")
        except PlannerError as error:
            raise Rejected(400 if isinstance(error, RequestError) else 503, str(error)) from error
        return 201 if result["added"] else 200, {**result, "indexed": bool(inbox.index([result["path"]]))}
