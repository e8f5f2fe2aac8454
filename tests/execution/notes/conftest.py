import http.client
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from hermes_planner import Layer, Plan, Task, hookimpl
from hermes_planner.execution.notes import lookup
from hermes_planner.execution.notes.index.runs import index_now
from hermes_planner.execution.notes.location import locate
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.execution.storage.toml_files import load_settings
from support.files import write


class Notes:
    """A vault, with a space and a question mark in its path, and the home that is configured for it."""

    def __init__(self, root, home):
        self.root, self.home = root, home
        root.mkdir(parents=True, exist_ok=True)
        self.configure()

    def configure(self, more=""):
        config = f"deadline_ms = 30000\n[brain]\nvault = {json.dumps(str(self.root))}\n{more}"
        write(data_folder(self.home), {"config.toml": config})

    @property
    def vault(self):
        return locate(self.home, load_settings(data_folder(self.home)).brain)

    def write(self, files):
        write(self.root, files)
        return self

    def index(self):
        return index_now(self.vault)

    def search(self, query, limit=10):
        """Asks the index as it is, without refreshing it."""
        return lookup.search(self.vault, {"query": query, "limit": limit}, lambda: False)

    def found(self, query):
        return [hit["path"] for hit in self.search(query)]

    def read(self, name, query=""):
        return next(iter(lookup.read(self.vault, {"name": name, "query": query}, lambda: False)), None)


@pytest.fixture
def notes(tmp_path, home):
    return Notes(tmp_path / "my notes?", home)


@pytest.fixture(scope="module")
def shared_notes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    return Notes(folder / "my notes?", folder / "home")


@pytest.fixture
def run_tasks(workspace):
    """Runs the given reads through the pipeline and its confined worker."""

    def run(*tasks, home=None):
        class Planned:
            @hookimpl
            def strategies(self):
                made = [Task(id=f"n{n}", capability=c, arguments=a, effect="read") for n, (c, a) in enumerate(tasks)]
                return [lambda request, evidence: Plan(tasks=tuple(made))]

        with Layer(home, plugins=[Planned()]) as layer:
            return layer.plan("hello", cwd=workspace, read=True)

    return run


class Server:
    def __init__(self, *arguments):
        command = [sys.executable, "-m", "hermes_planner", "brain", "serve", "--port", "0", "--json", *arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)

    def wait_until_ready(self):
        greeting = json.loads(self.process.stdout.readline())
        self.url, self.port = greeting["url"], urlsplit(greeting["url"]).port
        self.token = Path(greeting["token_file"]).read_text().strip()

    def post(self, route, body, token=None, method="POST", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            headers["Authorization"] = f"Bearer {self.token if token is None else token}"
            connection.request(method, route, body if isinstance(body, bytes) else json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()


@pytest.fixture
def serve():
    servers = []

    def start(*arguments):
        servers.append(Server(*arguments))
        servers[-1].wait_until_ready()
        return servers[-1]

    yield start
    for server in servers:
        with server.process:
            server.process.kill()
