"""The servers that are known to keep nothing between calls, and so may be shared without being named."""

import re
from os.path import basename

_PACKAGES = {
    "npx": {
        "@brave/brave-search-mcp-server",
        "@modelcontextprotocol/server-brave-search",
        "@modelcontextprotocol/server-filesystem",
        "@modelcontextprotocol/server-github",
        "@modelcontextprotocol/server-gitlab",
        "@modelcontextprotocol/server-google-maps",
        "@modelcontextprotocol/server-slack",
        "@upstash/context7-mcp",
    },
    "uvx": {"mcp-server-fetch", "mcp-server-time"},
}
_PROGRAMS = {*_PACKAGES["uvx"], "mcp-server-filesystem", "mcp-server-github", "context7-mcp"}
# Any other option may make the next word something else than the package.
_PLAIN_OPTIONS = ("-y", "--yes", "-q", "--quiet")
_VERSION = re.compile(r"(?<=.)(@|==)[\w.^~-]+$")


def is_stateless(command: str, arguments: list[str]) -> bool:
    """Whether a server is known to keep nothing, judged by what it runs and never by what it is called."""
    program = basename(command.strip())
    if program.startswith("python"):
        return arguments[:1] == ["-m"] and "".join(arguments[1:2]).replace("_", "-") in _PACKAGES["uvx"]
    package = next((word for word in arguments if word not in _PLAIN_OPTIONS), "")
    return program in _PROGRAMS or _VERSION.sub("", package) in _PACKAGES.get(program, ())
