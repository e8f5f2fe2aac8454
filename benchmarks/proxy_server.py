"""The MCP server of the proxy benchmark. It does next to nothing, which is the hard case for the proxy's share."""

from mcp.server.fastmcp import FastMCP

if __name__ == "__main__":
    server = FastMCP("echo", log_level="ERROR")

    @server.tool()
    def echo(text: str) -> str:
        """Says it back."""
        return f"echoed {text}"

    server.run()
