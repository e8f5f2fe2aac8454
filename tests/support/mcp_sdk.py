"""What differs between the two major versions of the MCP SDK. Hermes pins one or the other."""

from importlib.metadata import version

import mcp

IS_2 = version("mcp").startswith("2.")
McpError = mcp.MCPError if IS_2 else mcp.McpError
http = __import__("httpx2" if IS_2 else "httpx")
