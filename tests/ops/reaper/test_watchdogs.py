"""A real session with two MCP servers, under whichever kind of watchdog this Hermes has."""

import json
import shlex
import sys

import pytest

from support.files import write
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


@pytest.mark.later
def test_a_server_that_runs_under_another_name_than_its_entry_is_no_sign_of_work(hermes, crowd, reap, tmp_path):
    """Later releases run a package from npx's cache in this way."""
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, SERVER, '0'])}\n")
    wrapper.chmod(0o755)
    hermes.configure(mcp_servers={"a": {"command": str(wrapper)}})
    with Terminal(hermes) as terminal:
        session = crowd.adopt(terminal.process.pid)
        server = crowd.adopt(running_server(hermes, session).pid)
        assert {session.pid, server.pid} <= set(reasons(reap()["targets"])) and not alive(server)


@pytest.mark.later
def test_a_server_that_outlives_hermes_and_its_watchdog_is_ended_by_its_own_profile_alone(hermes, crowd, reap, cli):
    hermes.configure(mcp_servers={"a": {"command": sys.executable, "args": [SERVER, "0"]}})
    other = write(hermes.home / "profiles" / "other", {"config.yaml": json.dumps(hermes.config)})
    with Terminal(hermes) as terminal:
        session = crowd.adopt(terminal.process.pid)
        server = crowd.adopt(running_server(hermes, session).pid)
        session.suspend()
        for process in reversed([process for process in tree(session) if process != server]):
            process.kill()
        until(lambda: not alive(session))
    seen = json.loads(cli("reap", "--json", env=hermes.environment() | {"HERMES_HOME": str(other)}).stdout)
    assert server.pid not in reasons(seen["targets"] + seen["spared"]) and alive(server)
    assert reasons(reap()["targets"]) == {server.pid: "an MCP server whose Hermes is gone"} and not alive(server)


def running_server(hermes, session):
    until(lambda: "registered 5 tool" in (hermes.home / "logs" / "agent.log").read_text())
    return next(process for process in tree(session) if process.cmdline()[1:] == [SERVER, "0"])
