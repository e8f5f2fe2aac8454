"""The layer's own balance, which the report's details open with."""

import json
import select
import socket

import pytest

from hermes_planner import Layer
from hermes_planner.evals.report import savings
from hermes_planner.evals.report.savings import HoldoutComparison, PerTurn
from hermes_planner.execution.installed.prices import prices_of
from hermes_planner.execution.receipts.receipt import Prices
from support.files import write
from support.surfaces import QUESTION, READ

PRICES = Prices(fresh=3, cached=0.3, written=3.75)


def converse(agent, prices, cached):
    """A briefed turn of one call, and a later one of two. Returns the briefing's tokens."""
    with Layer(flags=READ) as layer:
        history, briefings = [], []
        for request, calls in ((QUESTION, 1), ("thanks!", 2)):
            with layer.begin(request, cwd=agent.workspace, session="s", history=history) as turn:
                for _ in range(calls):
                    turn.saw_model_call(10_000, cached_tokens=cached, seconds=4)
                turn.priced_by(lambda: prices)
            history = [{"role": "user", "content": f"{request}\n\n{turn.briefing}"}]
            briefings.append(turn.briefing)
        layer.flush(already_waited_s=-60)
    return len(briefings[0]) / 4


@pytest.mark.parametrize(("cached", "again"), [(0, 3), (9_000, 0.3)])
def test_money_counts_cached_tokens_at_their_price_and_the_turns_that_carry_a_briefing(agent, planner, cached, again):
    tokens = converse(agent, PRICES, cached)
    balance = planner("report", "--json")["balance"]
    saved = {
        "calls": 1,
        "seconds": 4,
        "tokens": round((10_000 - tokens) * again / 3),
        "usd": round((10_000 - tokens) * again / 1e6, 4),
    }
    assert balance["saved"] == saved
    assert balance["cost"]["tokens"] == round(tokens * (3 + 2 * again) / 3)
    assert balance["cost"]["usd"] == round(tokens * (3 + 2 * again) / 1e6, 4)
    assert "$" in planner("report", "--details").splitlines()[2]


def test_with_no_price_it_says_tokens(agent, planner):
    converse(agent, None, 0)
    saved, cost, step = planner("report", "--details").splitlines()[2:5]
    assert saved.endswith("tokens") and "tokens" in cost and "$" not in saved + cost and step.startswith("Next:")


def test_the_next_step_follows_the_state_of_the_layer(agent, planner, monkeypatch):
    def step():
        return planner("report", "--json")["next_step"]["command"]

    assert step() == "hermes-planner setup"
    agent.turns()
    assert step() == "hermes planner setup --read"
    with Layer(flags=READ) as layer:
        layer.begin(QUESTION, cwd=agent.workspace, platform="telegram").end()
        layer.flush(already_waited_s=-60)
    assert step() == "hermes planner setup --platform telegram"
    planner("pause")
    assert step() == "hermes planner resume"
    worse = PerTurn(briefed=3, holdout=2, saved=-1, low=-1.5, high=-0.5)
    measured = HoldoutComparison(enough_data=True, briefed_turns=300, holdout_turns=30, per_turn=worse)
    monkeypatch.setattr(savings, "_compare", lambda rows: measured)
    assert step() == "hermes planner setup --undo"
    planner("resume")
    assert step() == "hermes planner pause"


@pytest.mark.hermes
@pytest.mark.later
def test_prices_are_hermess_own(home):
    from agent.usage_pricing import _OFFICIAL_DOCS_PRICING

    (provider, model), entry = next(item for item in _OFFICIAL_DOCS_PRICING.items() if item[0][0] == "anthropic")
    prices = prices_of(home, model, provider, "")
    assert (prices.fresh, prices.cached) == (
        float(entry.input_cost_per_million),
        float(entry.cache_read_cost_per_million),
    )
    assert prices_of(home, "a-model-of-my-own", "custom", "") is None
    listed = {"a/b": {"pricing": {"prompt": "0.000002", "input_cache_read": "0.0000005"}}}
    write(home, {"cache/openrouter_model_metadata.json": json.dumps(listed)})
    assert prices_of(home, "a/b", "openrouter", "") == Prices(fresh=2, cached=0.5, written=2)


@pytest.mark.hermes
def test_no_price_is_fetched(home):
    with socket.create_server(("127.0.0.1", 0)) as provider:
        assert prices_of(home, "a-model", "custom", f"http://127.0.0.1:{provider.getsockname()[1]}/v1") is None
        assert not select.select([provider], [], [], 0)[0]
