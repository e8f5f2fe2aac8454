"""A real MCP server. `server.py N` puts N wrappers above it, each in a session of its own, all deaf to TERM and EOF."""

import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

wrappers = int(sys.argv[1]) if sys.argv[1:] else None
if wrappers is not None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if wrappers:
    subprocess.Popen([sys.executable, "-S", __file__, str(wrappers - 1)], start_new_session=True)
elif wrappers == 0:
    runpy.run_path(str(Path(__file__).parents[1] / "proxy" / "small_server.py"))
else:
    import anyio
    from mcp.server.fastmcp import FastMCP

    server = FastMCP("waiting")

    @server.tool()
    async def wait(marker: str) -> str:
        Path(marker).touch()
        await anyio.sleep(600)
        return "done"

    server.run()
if wrappers is not None:
    time.sleep(600)
