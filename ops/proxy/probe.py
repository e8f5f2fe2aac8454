"""Tries servers through the proxy as Hermes would: connect, then list the tools."""

import asyncio
import logging

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from .config_file import Entry
from .launch import connect_timeout
from .pool import PROBE
from .state import Settings

# Starting every server at once could exhaust the very machine that is short of memory.
_AT_ONCE = 3


def failures(settings: Settings, entries: dict[str, Entry]) -> dict[str, str]:
    """Why each server that does not work through the proxy failed."""

    async def try_all() -> list[str | None]:
        turns = asyncio.Semaphore(_AT_ONCE)
        return await asyncio.gather(*(_failure(settings, name, entry, turns) for name, entry in entries.items()))

    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # Each failure is reported once, by the caller.
    return {name: reason for name, reason in zip(entries, asyncio.run(try_all()), strict=True) if reason}


async def _failure(settings: Settings, name: str, entry: Entry, turns: asyncio.Semaphore) -> str | None:
    try:
        async with (
            turns,
            asyncio.timeout(connect_timeout(entry) + 30),
            httpx.AsyncClient(headers={"Authorization": settings.authorization}, trust_env=False, timeout=60) as web,
            streamable_http_client(settings.url(name), http_client=web) as (incoming, outgoing, _),
            ClientSession(incoming, outgoing, client_info=Implementation(name=PROBE, version="1")) as session,
        ):
            if (await session.initialize()).capabilities.tools:
                await session.list_tools()
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        return str(cause) or "it did not answer"
    return None
