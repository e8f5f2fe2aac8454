"""Each surface is run without the plugin, in shadow, and with reads, since the three are judged against each other."""

import pytest

from support.releases import IS_LATER
from support.surfaces import ANSWER, QUESTION, READ, SHADOW, SURFACES, set_the_scene, tui


@pytest.mark.parametrize("ask", SURFACES)
def test_shadow_is_invisible_and_a_briefing_saves_a_call(hermes, model, ask):
    set_the_scene(hermes, model)

    def sent(flags):
        model.received.clear()
        assert ANSWER in ask(hermes, flags)
        return list(model.received)

    hermes.configure(plugins={"enabled": []})
    if IS_LATER and ask is tui:  # It adds a note to a home's very first message.
        sent(SHADOW)
    plain = sent(SHADOW)
    assert len(plain) == 2
    assert hermes.receipts() == []

    hermes.configure(plugins={"enabled": ["planner"]})
    assert sent(SHADOW) == plain
    (shadow,) = hermes.receipts()
    assert (shadow["asked"], shadow["decision"], shadow["dry_run"]) == (QUESTION, "shadow", True)
    planned = shadow["plan"]["tasks"][0]
    assert (planned["capability"], planned["arguments"]) == ("read_file", {"path": "budget.md"})
    assert planned["lifecycle"] == ["planned", "ready", "simulated"]
    assert shadow["calls"] == [{"tool": "read_file", "arguments": {"path": "budget.md"}, "round": 1, "status": "ok"}]
    assert [shadow["scores"][name] for name in ("precision", "recall", "avoidable_calls")] == [1, 1, 1]
    assert shadow["model_calls"] == 2

    (only_request,) = sent(READ)
    assert ANSWER.encode() in only_request
    briefed, _ = hermes.receipts()
    assert (briefed["decision"], briefed["dry_run"], briefed["model_calls"], briefed["calls"]) == (
        "brief",
        False,
        1,
        [],
    )
    assert ANSWER.encode() not in (hermes.data / "receipts.db").read_bytes()
