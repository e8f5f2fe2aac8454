"""The proxy's HTTP side: MCP's streamable HTTP transport, the token, and an orderly end.

The MCP SDK's transport is not used. Its two major versions differ, and Hermes pins one or the other; it does not tell
when a caller hangs up; and it either sends answers as events, which a 2.x client refuses over 1 MiB, or cannot keep a
long call's connection alive.
"""

import asyncio
import hmac
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from .config_file import ConfigFile
from .pool import ServerPool
from .relay import Message, encode, parse_message
from .session import ProxySession
from .state import ROUTE, ShareSettings

_SESSION_HEADER = "mcp-session-id"
# Hermes drops a connection that is silent for 300 s, whatever the server's `timeout`.
_KEEP_ALIVE_S = 15
_INVALID_REQUEST, _METHOD_NOT_FOUND = -32600, -32601


class App:
    def __init__(self, pool: ServerPool, settings: ShareSettings) -> None:
        self._pool = pool
        self._authorization = settings.authorization.encode()
        self._origins = {None, f"http://127.0.0.1:{settings.port}", f"http://localhost:{settings.port}"}
        self._sessions: dict[str, ProxySession] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            response = await self._route(Request(scope, receive))
            await response(scope, receive, send)

    async def _route(self, request: Request) -> Response:
        headers, path = request.headers, request.scope["path"]
        if headers.get("origin") not in self._origins:
            return _error(403, "a web page may not use the proxy")
        if not hmac.compare_digest(headers.get("authorization", "").encode(), self._authorization):
            return _error(401, "the token is missing or wrong")
        if path == "/health":
            return JSONResponse({"servers": self._pool.running_servers(), "failures": self._pool.failures})
        if not path.startswith(ROUTE):
            return _error(404, f"servers are at {ROUTE}NAME")
        session = self._sessions.get(headers.get(_SESSION_HEADER, ""))
        if _SESSION_HEADER in headers and (session is None or path != ROUTE + session.name):
            return _error(404, "session not found")
        if request.method == "POST":
            return await self._post(request, session)
        if session and request.method == "GET":
            return StreamingResponse(_events(session), media_type="text/event-stream")
        if session and request.method == "DELETE":
            self._end(session)
            return Response()
        return _error(405, "a session begins with a POST")

    async def _post(self, request: Request, session: ProxySession | None) -> Response:
        message = parse_message(await request.body())
        if message is None:
            return _error(400, "the body is not a JSON-RPC message")
        is_request = "id" in message and "method" in message
        if session is None:
            if not is_request or message["method"] != "initialize":
                # A 2.x client tries a sessionless protocol first, and falls back on this answer.
                return _error(400, "a session begins with `initialize`", _METHOD_NOT_FOUND, message.get("id"))
            session = ProxySession(self._pool, request.scope["path"].removeprefix(ROUTE), request.scope.get("client"))
            self._sessions[session.id] = session
        if not is_request:
            session.notify(message)
            return Response(status_code=202)
        headers = {_SESSION_HEADER: session.id}
        return StreamingResponse(_answer(session, message), headers=headers, media_type="application/json")

    def tidy(self) -> None:
        for session in [session for session in self._sessions.values() if session.is_deserted]:
            self._end(session)
        self._pool.tidy()

    async def close(self) -> None:
        """Stops the servers and then the sessions, so that each call gets an answer and Hermes repeats none."""
        await self._pool.close()
        await asyncio.sleep(0.1)
        for session in list(self._sessions.values()):
            self._end(session)

    def _end(self, session: ProxySession) -> None:
        del self._sessions[session.id]
        session.close()


async def _answer(session: ProxySession, request: Message) -> AsyncIterator[bytes]:
    answer = asyncio.create_task(session.answer(request))
    try:
        while not (await asyncio.wait([answer], timeout=_KEEP_ALIVE_S))[0]:
            yield b" "
        yield encode(answer.result())
    finally:
        answer.cancel()  # If it is not done, the client has hung up.


async def _events(session: ProxySession) -> AsyncIterator[bytes]:
    """Streams all that is not an answer: notifications, and the server's own requests."""
    session.listeners += 1
    try:
        while True:
            try:
                async with asyncio.timeout(_KEEP_ALIVE_S):
                    message = await session.events.get()
            except TimeoutError:
                yield b":\n\n"
                continue
            if message is None:
                return
            yield b"event: message\ndata: " + encode(message) + b"\n\n"
    finally:
        session.listeners -= 1


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves the signals to us, since uvicorn's handler would cut off the calls in flight."""
        yield


async def run(listener: socket.socket, config: ConfigFile, settings: ShareSettings, idle: float | None) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    app = App(ServerPool(config, settings, idle), settings)
    # The client reuses a connection for 5 s, which is also uvicorn's default; closing at that moment would lose a call.
    options = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        proxy_headers=False,  # The caller is known by its real address.
        timeout_keep_alive=60,
        timeout_graceful_shutdown=1,
    )
    web = _WebServer(options)
    serving = asyncio.create_task(web.serve([listener]))
    while not stopping.is_set() and not serving.done():
        app.tidy()
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), 0.5)
    await app.close()
    web.should_exit = True
    await serving


def _error(status: int, text: str, code: int = _INVALID_REQUEST, request_id: object = None) -> Response:
    body = encode({"id": request_id, "error": {"code": code, "message": text}})
    return Response(body, status, media_type="application/json")
