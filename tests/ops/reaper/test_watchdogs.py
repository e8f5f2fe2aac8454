"""A real session with two MCP servers, under whichever kind of watchdog this Hermes has."""

import json
import sys

import pytest

from support.processes import SERVER, alive, reasons, tree
from support.releases import IS_LATER
from support.terminal import Terminal
from support.waiting import until


@pytest.fixture
def home(hermes):
    return hermes.home


@pytest.mark.later
def test_a_sessions_servers_and_watchdogs_are_known_and_ended(hermes, crowd, reap, cli):
    servers = {name: {"command": sys.executable, "args": [SERVER, depth]} for name, depth in (("a", "1"), ("b", "2"))}
    hermes.configure(mcp_servers=servers)
    with Terminal(hermes) as terminal:
        session = crowd.adopt(terminal.process.pid)
        expected = ["mcp", "mcp", *["watchdog"] * IS_LATER]

        def roles():
            rows = json.loads(cli("top", "--json", env=hermes.environment()).stdout)["processes"]
            return sorted(child["kind"] for row in rows for child in row["children"])

        until(lambda: roles() == expected and len(tree(session)) == (7 if IS_LATER else 8))
        everyone = [crowd.adopt(process.pid) for process in tree(session)]
        assert set(reasons(reap()["targets"])) == {process.pid for process in everyone}
        assert not any(map(alive, everyone))
