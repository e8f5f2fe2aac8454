import random
import re
from html.parser import HTMLParser
from typing import get_args

import pytest

from hermes_planner.evals.report import wording
from hermes_planner.execution.receipts.entry import ReceiptEntry, ago, new_receipt_id
from hermes_planner.execution.turn import holdout
from hermes_planner.execution.turn.boundary import Cause
from support.surfaces import ANSWER, READ


def row(report, capability="read_file"):
    return next(row for row in report["capabilities"] if row["capability"] == capability)


def stored_turns(count, decision="shadow", **fields):
    opening = {"actor": "planner", "capability": "turn", "asked": "", "rung": None, "evidence": [], "reason": ""}
    for receipt in (new_receipt_id() for _ in range(count)):
        yield ReceiptEntry.opening(receipt, decision=decision, dry_run=True, **opening, **fields)
        yield ReceiptEntry.closing(receipt, outcome="completed")


def steady(text):
    """Without the ids, dates and timings, which differ from run to run."""
    text = re.sub(r"\d{4}-\d\d-\d\d(?: at \d\d:\d\d)?", "DATE", re.sub(r"\b[0-9a-f]{16}\b", "ID", text))
    text = re.sub(r"[\d.]+ s added", "N s added", text)
    return re.sub(r"[\d.,]+ ms *", "N ms ", text).replace(" \n", "\n")


@pytest.fixture
def text(planner):
    """The report as printed, or the sections whose heading starts so."""
    return lambda heading="": steady(
        "\n\n".join(s for s in planner("report", "--details").split("\n\n") if s.startswith(heading))
    )


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data

    @property
    def lines(self):
        """What a reader sees, which follows the style sheet."""
        return "\n".join(filter(None, map(str.strip, self.text.rpartition("}")[2].splitlines())))


def test_with_no_receipts_it_says_so_and_creates_nothing(planner, folder, tmp_path, snapshot):
    assert planner("report") == snapshot
    assert planner("report", "--json", "--details", "--html", tmp_path / "page.html")["turns"] == 0
    assert wording.NO_TURNS in Page(tmp_path / "page.html").text
    assert not folder.exists()


def test_precision_recall_and_the_next_rung(agent, planner, text, snapshot):
    planner("demote", "read_file")
    agent.turns(9)
    agent.turns(3, reads=["other.md", "third.md"])
    agent.turns(2, reads=(), ending="interrupted")
    found = row(planner("report", "--json"))
    assert found["precision"] == {"rate": 0.75, "low": 0.4677, "high": 0.9111, "hits": 9, "total": 12, "turns": 12}
    assert (found["recall"]["hits"], found["recall"]["total"], found["rung"]) == (9, 15, "rehearse")
    assert text() == snapshot


def test_the_estimate_is_net_of_the_briefings_and_counts_no_turn_that_read_again(agent, planner, text, snapshot):
    (briefing, *_) = agent.turns(3, flags=READ)
    agent.turns(1, flags=READ, anyway=["budget.md"])
    agent.turns(2)
    report, cost = planner("report", "--json"), len(briefing) / 4
    estimated = report["savings"]["estimated"]
    assert [estimated[name] for name in ("briefed_turns", "model_calls", "avoidable_calls")] == [4, 3, 2]
    assert estimated["tokens"]["net"] == pytest.approx(3 * (1200 - cost) - (3 + 2) * cost, abs=1)
    assert [row(report)["read_again"][name] for name in ("hits", "total")] == [1, 4]
    assert (row(report)["precision"]["total"], row(report)["recall"]["assumed"]) == (2, 3)
    assert report["savings"]["measured"]["model_calls"]["per_turn"] is None
    assert text("Savings, measured") == snapshot


def test_the_holdout_measures_the_saving_once_both_arms_are_large_enough(
    agent, planner, store, monkeypatch, text, snapshot
):
    monkeypatch.setattr(holdout, "_LOTS", random.Random(3))
    agent.configure("holdout = 0.5")
    briefings = agent.turns(10, flags=READ)
    assert text("Savings, measured") == snapshot
    briefings += agent.turns(66, flags=READ)
    agent.turns(1, (), flags=READ, request="Thanks")
    agent.turns(1)
    *drawn, small_talk, shadow = [turn.stored for turn in store.turns()][::-1]
    assert "arm" not in small_talk and "arm" not in shadow
    assert [turn["arm"] for turn in drawn] == ["briefed" if ANSWER in text else "holdout" for text in briefings]
    held = [turn for turn in drawn if turn["arm"] == "holdout"]
    assert {(turn["dry_run"], turn["plan"]["tasks"][0]["lifecycle"][-1]) for turn in held} == {(True, "simulated")}
    report = planner("report", "--json")
    measured = report["savings"]["measured"]
    assert measured["model_calls"]["per_turn"] == {"briefed": 1, "holdout": 2, "saved": 1, "low": 1, "high": 1}
    assert (measured["tokens"]["per_turn"]["saved"], measured["tokens"]["holdout_turns"]) == (1000, len(held))
    assert row(report)["precision"]["turns"] == len(held) + 1


def test_a_change_of_traffic_with_the_holdout_share_is_not_taken_for_a_saving(store, planner, text, snapshot):
    for share, calls, briefed, held in ((0.1, 2, 90, 10), (0.5, 8, 40, 40)):
        store.extend(stored_turns(briefed, "brief", arm="briefed", holdout=share, model_calls=calls))
        store.extend(stored_turns(held, arm="holdout", holdout=share, model_calls=calls))
    assert planner("report", "--json")["savings"]["measured"]["model_calls"]["per_turn"]["saved"] == 0
    assert text("Savings, measured") == snapshot


def test_the_measured_interval_follows_the_spread(store, planner):
    for arm, calls in (("briefed", 1), ("briefed", 3), ("holdout", 2), ("holdout", 4)):
        store.extend(stored_turns(25, arm=arm, holdout=0.5, model_calls=calls))
    each = planner("report", "--json")["savings"]["measured"]["model_calls"]["per_turn"]
    assert (each["saved"], each["high"]) == pytest.approx((1, 1 + 1.96 * (2 / 49) ** 0.5), abs=1e-3)


def test_latency_and_since(store, planner):
    store.extend(stored_turns(1, held_ms=900, time=ago(9 * 86_400)))
    store.extend(entry for ms in range(1, 21) for entry in stored_turns(1, held_ms=ms))
    assert planner("report", "--json")["latency_ms"]["shadow"]["max"] == 900
    recent = planner("report", "--since", "7d", "--json")
    assert recent["latency_ms"] == {"shadow": {"turns": 20, "median": 10, "p95": 19, "max": 20}}


def test_fallbacks_writes_and_misses_are_counted_and_drawn(agent, planner, tmp_path, text, snapshot):
    agent.turns(3, anyway=["prices.md"])
    agent.turns(2, anyway=[("write_file", {"path": "out.md"})])
    agent.configure("broken = = 1")
    agent.turns(1)
    agent.configure()
    report = planner("report", "--json", "--html", tmp_path / "page.html")
    assert report["fallbacks"] == {"config": 1}
    assert [(write["capability"], write["turns"]) for write in report["unforeseen_writes"]] == [("write_file", 2)]
    miss = next(miss for miss in report["misses"] if miss["kind"] == "unforeseen")
    assert (miss["subject"], miss["turns"]) == ("prices.md", 3)
    assert planner("receipts", "show", miss["receipt"], "--json")["calls"][1]["arguments"] == {"path": "prices.md"}
    assert text() == snapshot
    assert steady(Page(tmp_path / "page.html").lines) == snapshot


def test_users_text_stays_text_and_the_page_fetches_nothing(agent, planner, tmp_path):
    nasty = '"><script src=x></script>{{ 7*7 }}\x1b[2J\u202e\ud800`<img onerror=x>`'
    agent.turns(1, [nasty, (nasty, {})], request=nasty)
    printed = planner("report") + planner("receipts", "show")
    assert printed.replace("\n", "").isprintable() and "\\x1b[2J" in printed
    planner("report", "--details", "--html", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert "<script src=x></script>{{ 7*7 }}\\x1b[2J\\u202e" in page.text
    assert not page.tags & {"script", "img", "link", "a", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert "url(" not in page.text and "@import" not in page.text
    assert (tmp_path / "page.html").stat().st_mode & 0o077 == 0
    planner("receipts", "verify")


def test_a_page_that_cannot_be_written_is_one_clear_error(shown, tmp_path, snapshot):
    assert shown("report", "--details", "--html", tmp_path / "no" / "page.html", status=2) == snapshot


def test_it_asks_for_no_evidence_that_can_never_come(planner, text, snapshot):
    planner("demote", "read_note")
    assert text("Next rung") == snapshot


def test_each_cause_of_a_fallback_is_put_in_words():
    assert set(wording.CAUSES) == set(get_args(Cause))


def test_a_broken_config_does_not_stop_the_report(agent, planner):
    agent.turns(1, anyway=[("write_file", {"path": "out.md"})])
    agent.configure("broken = = 1")
    assert row(planner("report", "--json"), "write_file")["rung"] == "act"
