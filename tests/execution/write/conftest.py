import json
from contextlib import contextmanager

import pytest

from hermes_planner.evals.rig.model import ScriptedModel
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.ops.orders.showing import action_json
from support.files import write
from support.gate import Stage
from support.tui import TuiGateway


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"stage", "live", "tried"} & set(item.fixturenames):
            item.add_marker("hermes")


@pytest.fixture
def stage(tmp_path, model):
    return Stage(tmp_path, model)


class Live(Stage):
    """One gated Hermes that many tests talk to."""

    def start(self, gateway):
        self.gateway = gateway
        self.session = gateway.open_session(self.workspace)
        self.queue = WriteQueue(self.hermes.home)
        self.hold()  # The first turn fixes the session's settings, before any test changes them.

    def hold(self, *rounds, words="Do", session=None):
        """Have the model make the calls. Gives the actions that are waiting because of them."""
        before = {action.id for action in self.queue.waiting()}
        self.gateway.ask(session or self.session, self.prompt(*rounds, words=words))
        return [action_json(action) for action in self.queue.waiting() if action.id not in before]

    @contextmanager
    def configured(self, **sections):
        """Hermes reads most settings when a session begins, so open one inside."""
        config = self.hermes.home / "config.yaml"
        before = config.read_text()
        config.write_text(json.dumps(json.loads(before) | sections))
        try:
            yield
        finally:
            config.write_text(before)


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    with ScriptedModel() as model:
        live = Live(tmp_path_factory.mktemp("live"), model).gate_all()
        live.hermes.configure(approvals={"mode": "off"}, compression={"enabled": False})
        copilot = write(live.hermes.user_home, {"copilot": '#!/bin/sh\ntouch "$0.ran"\n'}) / "copilot"
        copilot.chmod(0o755)
        # The proxy keeps that provider's look-ups on loopback.
        live.hermes.extra_environment |= {
            "HERMES_COPILOT_ACP_COMMAND": str(copilot),
            "HTTPS_PROXY": model.url.removesuffix("/v1"),
            "NO_PROXY": "127.0.0.1",
        }
        with TuiGateway(live.hermes, ("SHADOW", "READ")) as gateway:
            live.start(gateway)
            yield live
