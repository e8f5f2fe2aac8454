"""A real MCP server for the tests, on the SDK."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.types import SamplingMessage, TextContent

try:
    from mcp.server.fastmcp import Context, FastMCP, Image
except ImportError:
    from mcp.server.mcpserver import Context, Image
    from mcp.server.mcpserver import MCPServer as FastMCP

server = FastMCP("notes", instructions="Keeps notes.", log_level="ERROR")


def _note(path):
    with open(path, "a") as file:
        file.write("called\n")


@server.tool()
def echo(text: str) -> dict[str, str | None]:
    """Says it back."""
    return {"text": text, "nothing": None}


@server.tool()
def picture() -> Image:
    return Image(data=b"\x89PNG", format="png")


@server.tool()
def fail() -> str:
    raise ValueError("no such note")


@server.tool()
def surroundings() -> dict[str, object]:
    return {"arguments": sys.argv[1:], "environment": dict(sorted(os.environ.items()))}


@server.tool()
def die(log: str) -> str:
    _note(log)
    os._exit(1)


@server.tool()
async def hold(log: str, ctx: Context) -> str:
    """Answers once the file is gone."""
    _note(log)
    await ctx.report_progress(1, 2, log)
    try:
        while os.path.exists(log):
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        Path(log).write_text("cancelled")
        raise
    return log


@server.tool()
async def ask(ctx: Context) -> str:
    question = SamplingMessage(role="user", content=TextContent(type="text", text="Who are you?"))
    return (await ctx.session.create_message([question], max_tokens=5)).content.text


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await ctx.session.send_tool_list_changed()
    return "grown"


@server.resource("note://first")
def first() -> str:
    return "Buy milk."


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


print("A banner that is not JSON.", flush=True)
server.run()
