from contextlib import closing

import pytest

from hermes_planner import Layer
from hermes_planner.evals.rig.model import Reply
from support.plans import Fixed, task
from support.tui import TuiGateway
from support.waiting import until


def test_history_is_searched_confined_while_hermes_runs_and_after(hermes, model, monkeypatch):
    monkeypatch.setenv("HOME", str(hermes.user_home))
    model.script = lambda request: Reply("Kessel Ltd, for the boiler.")

    def search(rungs=None):
        plugins = [Fixed(task("s", "session_search", query='boiler" OR * NEAR('))]
        with Layer(hermes.home, plugins=plugins, rungs=rungs) as layer:
            return layer.plan("hello", cwd=hermes.workspace, read=True)

    with TuiGateway(hermes) as gateway:
        gateway.ask(gateway.open_session(hermes.workspace), "Who came on Monday?")
        gateway.ask(gateway.open_session(hermes.workspace), "The boiler boiler boiler: token=hush")
        assert (hermes.home / "state.db-wal").exists()
        briefing = until(lambda: search({"session_search": "brief"})["briefing"], 20)
        assert "Kessel" in briefing and "hush" not in briefing
    files = sorted(hermes.home.glob("state.db*"))
    rehearsed = search()
    assert [(task["verdict"], task["lifecycle"][-1]) for task in rehearsed["tasks"]] == [("rehearse", "done")]
    assert rehearsed["briefing"] == ""
    assert sorted(hermes.home.glob("state.db*")) == files


@pytest.mark.hermes
def test_a_repeating_job_does_not_crowd_out_what_a_person_said(home):
    from hermes_state import SessionDB

    said = [("cli", "The boiler was serviced by Kessel Ltd on a Monday in March"), *[("cron", "boiler fine")] * 3]
    with closing(SessionDB(home / "state.db")) as db:
        for number, (source, text) in enumerate([*said, ("cli", [{"type": "text", "text": "boiler"}])]):
            db.create_session(f"s{number}", source)
            db.append_message(f"s{number}", "user", text)
    plugins = [Fixed(task("s", "session_search", query="boiler", limit=1))]
    with Layer(home, plugins=plugins, rungs={"session_search": "brief"}) as layer:
        assert "Kessel" in layer.plan("hello", read=True)["briefing"]
