import re


def test_proposals_and_accepted_recipes(released, agent, shown, snapshot):
    (agent.workspace / "prices.md").write_text("9 EUR")
    agent.turns(1, request="Can we afford it?", reads=["prices.md"])
    agent.turns(5, request="How are we doing?")
    # A proposal's id covers its directory.
    assert re.sub(r"\br(?!0d8b2fc)[0-9a-f]{7}\b", "rID", shown("reflect")) == snapshot
    assert shown("reflect", "--remove", "r0d8b2fc") == snapshot


def test_with_nothing_to_propose(planner, snapshot):
    assert planner("reflect") == snapshot
