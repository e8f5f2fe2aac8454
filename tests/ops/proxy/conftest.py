import json
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from hermes_planner.execution.launch import own_command
from hermes_planner.ops.cli import main
from hermes_planner.ops.proxy import health, service
from hermes_planner.ops.proxy.state import ShareSettings, running_proxy
from support.mcp_sdk import http
from support.waiting import until


class Client:
    """The SDK's client, callable from a plain test."""

    def __init__(self, portal, session):
        self.portal, self.session = portal, session

    def do(self, method, *arguments):
        return self.portal.call(getattr(self.session, method), *arguments)

    def begin(self, tool, progress=None, **arguments):
        return self.portal.start_task_soon(partial(self.session.call_tool, tool, arguments, progress_callback=progress))

    def call(self, tool, **arguments):
        return self.begin(tool, **arguments).result(90).content[0].text


class Proxy:
    """The proxy of one home, and clients of it."""

    def __init__(self, home, stack):
        self.home, self._stack = home, stack
        stack.callback(self._stop)
        self._portal = stack.enter_context(start_blocking_portal())
        self._children = []

    @property
    def settings(self):
        return ShareSettings.load(self.home)

    @property
    def running(self):
        return running_proxy(self.home)

    def configure(self, **servers):
        (self.home / "config.yaml").write_text(json.dumps({"mcp_servers": servers}, indent=2))

    def serve(self, *options, **popen):
        process = subprocess.Popen([*own_command(), "mcp", "serve", *options], **popen)
        self._children.append(process)
        until(lambda: process.poll() is not None or (self.answers() and self.running.pid == process.pid))
        assert process.poll() is None
        return process

    def answers(self):
        return self.running is not None and health.ask(self.settings) is not None

    def kill(self):
        """As a reboot does."""
        psutil.Process(self.running.pid).kill()
        until(lambda: not self.running)

    def descendants(self):
        return psutil.Process(self.running.pid).children(recursive=True)

    def connect(self, name, **options):
        web = http.AsyncClient(headers={"Authorization": self.settings.authorization}, trust_env=False, timeout=90)
        return self._client(streamable_http_client(self.settings.url(name), http_client=web), options)

    def connect_directly(self, entry):
        return self._client(stdio_client(StdioServerParameters(**entry), errlog=subprocess.DEVNULL), {})

    def _client(self, transport, options):
        @asynccontextmanager
        async def connected():
            async with transport as streams, ClientSession(*streams[:2], **options) as session:
                yield session

        client = Client(self._portal, self._stack.enter_context(self._portal.wrap_async_context_manager(connected())))
        client.greeting = client.do("initialize")
        return client

    def _stop(self):
        if running := self.running:
            service.stop(self.home, running)
        for child in self._children:
            child.kill()
            child.wait()


@pytest.fixture
def mcp(capsys):
    """The command's JSON answer. It runs in this process."""

    def run(*arguments, status=0):
        assert main(["mcp", *map(str, arguments), "--json"]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if out else err

    return run


@pytest.fixture
def proxy_of():
    with ExitStack() as stack:
        yield lambda home: Proxy(home, stack)


@pytest.fixture
def proxy(home, proxy_of):
    return proxy_of(home)


@pytest.fixture
def notes():
    """The config entry of an MCP server that starts quickly."""
    return {"command": sys.executable, "args": ["-S", str(Path(__file__).with_name("small_server.py"))]}


@pytest.fixture
def sdk_notes():
    """The config entry of an MCP server on the SDK, for tests of the protocol."""
    return {"command": sys.executable, "args": [str(Path(__file__).with_name("notes_server.py"))]}
