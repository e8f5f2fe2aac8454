"""The proxy's HTTP side: the token, the sessions, and an orderly end."""

import asyncio
import hmac
import logging
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from anyio import ClosedResourceError
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from .config_file import ConfigFile
from .pool import Pool
from .session import Session
from .state import ROUTE, Settings

# A killed Hermes never says goodbye. A living one pings, and reconnects if its session is gone.
_FORGET_SILENT_S = 3600


class App:
    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool = pool
        self._authorization = settings.authorization.encode()
        self._sessions: dict[str, Session] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._route(scope)(scope, receive, send)

    def _route(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        if not hmac.compare_digest(headers.get("authorization", "").encode(), self._authorization):
            return _error(401, "the token is missing or wrong")
        if scope["path"] == "/health":
            return JSONResponse({"servers": self._pool.running_servers()})
        if not scope["path"].startswith(ROUTE):
            return _error(404, f"servers are at {ROUTE}NAME")
        if MCP_SESSION_ID_HEADER not in headers:
            return self._open_session if scope["method"] == "POST" else _error(405, "a session begins with a POST")
        session = self._sessions.get(headers[MCP_SESSION_ID_HEADER])
        if session is None or scope["path"] != ROUTE + session.name:
            return _error(404, "session not found")
        session.last_heard = time.monotonic()
        return session.transport.handle_request

    async def _open_session(self, scope: Scope, receive: Receive, send: Send) -> None:
        session = Session(self._pool, scope["path"].removeprefix(ROUTE))
        self._sessions[session.id] = session
        session.finished.add_done_callback(lambda _: self._sessions.pop(session.id))
        await session.is_ready.wait()
        await session.transport.handle_request(scope, receive, send)
        if session.server is None or not session.server.greeting:
            await session.transport.terminate()

    async def tidy(self) -> None:
        self._pool.tidy()
        for session in list(self._sessions.values()):
            if time.monotonic() - session.last_heard > _FORGET_SILENT_S:
                await session.transport.terminate()

    async def close(self) -> None:
        """Servers go first, so that each call in flight gets an answer and Hermes has no cause to repeat it."""
        await self._pool.close()
        await asyncio.sleep(0.1)
        for session in list(self._sessions.values()):
            await session.transport.terminate()


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's handler would cut off the calls in flight."""
        yield


async def run(listener: socket.socket, config: ConfigFile, settings: Settings, idle: float) -> None:
    logging.getLogger("mcp.server.streamable_http").addFilter(_is_news)
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    app = App(Pool(config, idle), settings)
    # The client reuses a connection for 5 s, which is also uvicorn's default; closing at that moment would lose a call.
    options = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, timeout_keep_alive=60, timeout_graceful_shutdown=1
    )
    web = _WebServer(options)
    serving = asyncio.create_task(web.serve([listener]))
    while not stopping.is_set() and not serving.done():
        await app.tidy()
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), 0.5)
    await app.close()
    web.should_exit = True
    await serving


def _is_news(record: logging.LogRecord) -> bool:
    """The SDK logs a traceback whenever a session ends in the ordinary way."""
    return not (record.exc_info and isinstance(record.exc_info[1], ClosedResourceError))


def _error(status: int, text: str) -> JSONResponse:
    return JSONResponse({"error": text}, status)
