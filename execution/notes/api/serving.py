"""What the read API and the ingestion API share: a token, limits, and one JSON request to a connection."""

import hmac
import json
import socket
import socketserver
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

MAX_CONNECTIONS = 32
_SILENCE_S = 10
Answer = tuple[int, Mapping[str, object]]
Route = Callable[[Mapping[str, object]], Answer]


class Rejected(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def text_field(request: Mapping[str, object], name: str, default: str | None = None) -> str:
    if not isinstance(value := request.get(name, default), str):
        raise Rejected(400, f"`{name}` must be a string")
    return value


class Api(socketserver.ThreadingTCPServer):
    """Serves on a socket that is already listening, since a confined process cannot make one."""

    daemon_threads = True

    def __init__(self, listener: socket.socket, token: str, routes: Mapping[str, Route], max_bytes: int) -> None:
        super().__init__(listener.getsockname(), _JsonHandler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.token, self.routes, self.max_bytes = listener, token, routes, max_bytes
        self._room = threading.Semaphore(MAX_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire()  # Further clients wait in the kernel's queue.

    def shutdown_request(self, request: Any) -> None:
        request.close()
        self._room.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Prints nothing when a client hangs up or falls silent."""


class _JsonHandler(BaseHTTPRequestHandler):
    server: Api
    timeout = _SILENCE_S
    wbufsize = -1

    def do_POST(self) -> None:
        try:
            self._send(*self._answer())
        except Rejected as rejected:
            self._send(rejected.status, {"error": str(rejected)})
            self._discard_the_rest()
        except Exception as error:
            # Its own message might quote a note.
            self._send(500, {"error": f"unexpected {type(error).__name__}; please report this"})

    do_GET = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = do_POST

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Answers in JSON what the base class would refuse in HTML."""
        self._send(code, {"error": "not a request that this API knows; send a POST of a JSON object"})

    def _answer(self) -> Answer:
        offered = self.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(offered, f"Bearer {self.server.token}".encode()):
            raise Rejected(401, "wrong token; send this API's own as `Authorization: Bearer TOKEN`")
        if self.command != "POST" or self.path not in self.server.routes:
            raise Rejected(404, f"this API has only POST {', '.join(self.server.routes)}")
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit()):
            raise Rejected(411, "send a Content-Length")
        if len(length) > 12 or int(length) > self.server.max_bytes:
            raise Rejected(413, f"a request may have at most {self.server.max_bytes:,} bytes")
        try:
            request = json.loads(self.rfile.read(int(length)))
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            raise Rejected(400, "the body must be a JSON object")
        return self.server.routes[self.path](request)

    def _send(self, status: int, document: object) -> None:
        body = json.dumps(document).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.wfile.flush()

    def _discard_the_rest(self) -> None:
        """Reads the rest of a refused request. Closing before that would reset the connection and hide the answer."""
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(1)
            for _ in range(512):
                if not self.connection.recv(1 << 16):
                    return

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since a request line is a stranger's text and has no place in a terminal."""
