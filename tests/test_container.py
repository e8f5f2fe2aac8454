import json
import sys

import pytest

from hermes_planner.evals.rig.model import Reply
from support.container import DATA, UID, Container
from support.files import write
from support.surfaces import READ

PLANNER = (sys.executable, "-m", "hermes_planner")
PRIVATE = ["SOUL.md.bak", ".env.bak-1", "google_token.json", "logs/old.log", "home/.git-credentials", "home/todo.md"]


@pytest.fixture
def container(hermes):
    container = Container(hermes)
    hermes.configure_planner("deadline_ms = 30000")
    write(container.volume, {"workspace/budget.md": "fact-budget"} | dict.fromkeys(PRIVATE, "fact-private"))
    container.hand_over()
    return container


@pytest.mark.parametrize("start", ["in Hermes's source", DATA])
def test_only_the_workspace_is_briefed(container, hermes, model, start):
    model.script = lambda request: Reply("Done.")
    named = ", ".join(["budget.md", "hermes_constants.py", *(f"{DATA}/{name}" for name in ["config.yaml", *PRIVATE])])
    where = {"cwd": DATA} if start == DATA else {}
    container.run(hermes.executable, "-z", f"Read {named} and ~/todo.md", as_root=False, flags=READ, **where)
    sent = model.requests[0]["messages"][-1]["content"]
    assert "fact-budget" in sent
    assert not any(text in sent for text in ("fact-private", "base_url", "def get_hermes_home"))
    assert hermes.receipts()[0]["roots"] == [f"{DATA}/workspace"]


def test_tilde_means_what_it_means_to_hermes_tools(container):
    """Python would take ~ for /opt/data, and so brief a file that the agent's own tool does not find."""
    ask = ("plan", "--read", "--json")
    plans = [
        json.loads(container.run(*PLANNER, *ask, f"Read {path}", as_root=False, cwd=DATA).stdout)
        for path in ("~/workspace/budget.md", "~/../workspace/budget.md")
    ]
    assert "fact-budget" not in plans[0]["briefing"]
    assert "fact-budget" in plans[1]["briefing"]


def test_root_is_refused_and_given_the_command_that_runs_as_the_homes_owner(container):
    refused = container.run(*PLANNER, "pause", as_root=True)
    assert refused.returncode == 1 and not (container.volume / "plugin-data/planner/receipts.db").exists()
    assert container.run("sh", "-c", refused.stderr.partition("; run: ")[2], as_root=True).returncode == 0
    assert (container.volume / "plugin-data/planner/receipts.db").exists()
    assert {path.lstat().st_uid for path in container.volume.rglob("*")} == {UID}


def test_doctor_names_a_file_that_root_left_behind(container):
    write(container.volume, {"plugin-data/planner/recipes.toml": ""})
    run = container.run(*PLANNER, "doctor", as_root=False)
    assert run.returncode == 1
    assert f"chown -R {UID}:{UID} {DATA}/plugin-data" in run.stdout
