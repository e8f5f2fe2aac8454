import pytest
from writes.stage import Stage

from hermes_planner.evals.rig.model import ScriptedModel
from hermes_planner.execution.write.ledger import Ledger
from hermes_planner.ops.orders.showing import action_json
from support.tui import TuiGateway


@pytest.fixture
def stage(tmp_path, model):
    return Stage(tmp_path, model)


class Live(Stage):
    """One gated Hermes that many tests talk to."""

    def start(self, gateway):
        self.gateway = gateway
        self.session = gateway.open_session(self.workspace)
        self.ledger = Ledger(self.hermes.home)

    def hold(self, *rounds, words="Do", session=None):
        """Have the model make the calls. Gives the actions that are waiting because of them."""
        before = {action.id for action in self.ledger.waiting()}
        self.gateway.ask(session or self.session, self.prompt(*rounds, words=words))
        return [action_json(action) for action in self.ledger.waiting() if action.id not in before]


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    with ScriptedModel() as model:
        live = Live(tmp_path_factory.mktemp("live"), model).gate_all()
        live.hermes.configure(approvals={"mode": "off"}, compression={"enabled": False})
        with TuiGateway(live.hermes, ("SHADOW", "READ")) as gateway:
            live.start(gateway)
            yield live
