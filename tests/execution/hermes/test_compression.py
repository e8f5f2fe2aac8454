from hermes_planner.evals.rig.model import Reply
from support.surfaces import ANSWER, QUESTION, READ, set_the_scene
from support.tui import TuiGateway


def test_a_file_is_briefed_again_once_hermes_has_compressed_it_away(hermes, model):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("Noted. " + "Some more words. " * 400)
    hermes.configure(compression={"protect_first_n": 0, "protect_last_n": 2, "target_ratio": 0.1})
    with TuiGateway(hermes, READ) as gateway:
        session = gateway.open_session(hermes.workspace)
        for text in ("Hello", "Hello again", QUESTION, *["Tell me a story. " * 600] * 6, QUESTION):
            gateway.ask(session, text)
        assert model.requests[-1]["messages"][-1]["content"] == QUESTION
        model.script = lambda request: Reply("A short summary.")
        gateway.call("session.compress", session_id=session)
        gateway.ask(session, QUESTION)
    *earlier, newest = model.requests[-1]["messages"]
    assert ANSWER not in str(earlier) and ANSWER in newest["content"]
