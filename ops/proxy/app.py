"""The proxy's HTTP side: MCP's streamable HTTP transport, the token, and an orderly end.

The MCP SDK's transport is not used. Its two major versions differ, and Hermes pins one or the other; it does not tell
when a caller hangs up; and it either sends answers as events, which a 2.x client refuses over 1 MiB, or cannot keep a
long call's connection alive.
"""

import asyncio
import hmac
import json
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ...planner.errors import PlannerError
from .config_file import ConfigFile
from .pool import ServerPool
from .relay import Message, encode, failure, parse_message
from .server import explain
from .session import ProxySession
from .state import ROUTE, TRIAL_ROUTE, ShareSettings

_SESSION_HEADER = "mcp-session-id"
# Hermes drops a connection that is silent for 300 s, whatever the server's `timeout`.
_KEEP_ALIVE_S = 15
_INVALID_REQUEST, _METHOD_NOT_FOUND = -32600, -32601
_HELLO = {"protocolVersion": str, "capabilities": dict, "clientInfo": dict}


class App:
    """The sessions. The id of each holds its client's hello, so the proxy's next run can take it up where it was.

    Told that its session is gone, a later Hermes would report the call as failed, and not repeat it.
    """

    def __init__(self, pool: ServerPool, settings: ShareSettings) -> None:
        self._pool = pool
        self._authorization = settings.authorization.encode()
        self._origins = {None, f"http://127.0.0.1:{settings.port}", f"http://localhost:{settings.port}"}
        self._sessions: dict[str, ProxySession] = {}
        self._run = secrets.token_hex(8)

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
            return JSONResponse(self._pool.health())
        if path.startswith(TRIAL_ROUTE):
            try:
                await self._pool.try_out(path.removeprefix(TRIAL_ROUTE))
            except Exception as error:
                return JSONResponse({"problem": explain(error)})
            return JSONResponse({"problem": None})
        if not path.startswith(ROUTE):
            return _error(404, f"servers are at {ROUTE}NAME")
        message = parse_message(await request.body()) if request.method == "POST" else {}
        if message is None:
            return _error(400, "the body is not a JSON-RPC message")
        if (id := headers.get(_SESSION_HEADER)) is None:
            return await self._begin(request, message)
        if id not in self._sessions and not id.startswith(self._run):
            with suppress(PlannerError, OSError, ValueError):  # Then it is not found, and the client begins anew.
                await self._open(id, request, is_resumed=True)
        return self._serve(id, request, message)

    async def _begin(self, request: Request, message: Message) -> Response:
        if "id" not in message or message.get("method") != "initialize":
            # A 2.x client tries a sessionless protocol first, and falls back on this answer.
            status = 400 if message else 405
            return _error(status, "a session begins with `initialize`", _METHOD_NOT_FOUND, message.get("id"))
        id = f"{self._run}{secrets.token_hex(16)}.{json.dumps(message.get('params')).encode().hex()}"
        try:
            await self._open(id, request, is_resumed=False)
        except Exception as error:
            return Response(encode(failure(explain(error)) | {"id": message["id"]}), media_type="application/json")
        return self._serve(id, request, message)

    async def _open(self, id: str, request: Request, is_resumed: bool) -> None:
        hello, path = json.loads(bytes.fromhex(id.partition(".")[2])), request.scope["path"]
        if not isinstance(hello, dict) or not all(isinstance(hello.get(key), kind) for key, kind in _HELLO.items()):
            raise PlannerError("a session must begin with a valid initialize request")
        home, process = await asyncio.to_thread(self._pool.identify, request.scope.get("client"))
        if id not in self._sessions:  # Two requests may resume it at once.
            server = self._pool.server(path.removeprefix(ROUTE), hello, home, process)
            self._sessions[id] = ProxySession(path, server, process, is_resumed)

    def _serve(self, id: str, request: Request, message: Message) -> Response:
        session, headers = self._sessions.get(id), {_SESSION_HEADER: id}
        # A ping is the one request that costs nothing to lose, so that is when a client is sent to get a new stream.
        is_due_to_reconnect = session and session.has_lost_its_stream and message.get("method") == "ping"
        if session is None or session.path != request.scope["path"] or is_due_to_reconnect:
            return _error(404, "session not found")
        if request.method == "DELETE":
            self._sessions.pop(id).close()
            return Response()
        if not message:
            session.has_lost_its_stream = False
            return StreamingResponse(_events(session, None), media_type="text/event-stream")
        if "id" not in message or "method" not in message:
            session.notify(message)
            return Response(status_code=202)
        if session.has_lost_its_stream:
            return StreamingResponse(_events(session, message), headers=headers, media_type="text/event-stream")
        return StreamingResponse(_answer(session, message), headers=headers, media_type="application/json")

    def tidy(self) -> None:
        for id in [id for id, session in self._sessions.items() if session.is_deserted]:
            self._sessions.pop(id).close()
        self._pool.tidy()

    async def close(self) -> None:
        """Stops the servers and then the sessions, so that each call gets an answer and Hermes repeats none."""
        await self._pool.close()
        await asyncio.sleep(0.1)
        while self._sessions:
            self._sessions.popitem()[1].close()


async def _answer(session: ProxySession, request: Message) -> AsyncIterator[bytes]:
    answer = asyncio.create_task(session.answer(request))
    try:
        while not (await asyncio.wait([answer], timeout=_KEEP_ALIVE_S))[0]:
            yield b" "
        yield encode(answer.result())
    finally:
        answer.cancel()  # If it is not done, the client has hung up.


async def _events(session: ProxySession, request: Message | None) -> AsyncIterator[bytes]:
    """Streams notifications and the server's own requests. Given a request, it ends with the answer to that."""
    answer: asyncio.Future[Any] = asyncio.create_task(session.answer(request)) if request else asyncio.Future()
    session.listeners += 1
    try:
        while True:
            event = asyncio.create_task(session.events.get())
            await asyncio.wait([answer, event], timeout=_KEEP_ALIVE_S, return_when=asyncio.FIRST_COMPLETED)
            if event.cancel() and not answer.done():
                yield b":\n\n"
                continue
            if message := event.result() if event.done() else answer.result():
                yield b"event: message\ndata: " + encode(message) + b"\n\n"
            if not message or "method" not in message:
                return
    finally:
        answer.cancel()
        event.cancel()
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
