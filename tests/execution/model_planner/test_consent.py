import io
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.model_planner import consent
from hermes_planner.execution.model_planner.planner import Attempt
from hermes_planner.execution.receipts.entry import ReceiptEntry
from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.planner.errors import Refusal
from hermes_planner.policy.settings.config import ModelSettings
from support.files import write
from support.varying import steady
from support.waiting import until

REFUSED, PLANNED = ("refuse", "refused"), ("send", "planned")


@pytest.fixture
def at_a_terminal(operator):
    """Runs the real command on a pty, with the answers typed ahead. Gives its status and the screen."""

    def run(typed):
        ours, theirs = os.openpty()
        os.write(ours, typed)
        command = [sys.executable, "-m", "hermes_planner", "plan", "--model", operator.request]
        with subprocess.Popen(command, cwd=operator.workspace, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            screen = b""
            with pytest.raises(OSError), open(ours, "rb", buffering=0) as terminal:
                while True:
                    screen += terminal.read(65536)
        return process.returncode, screen.decode()

    return run


@pytest.mark.parametrize("flag", ["HERMES_PLANNER_EGRESS", "HERMES_PLANNER_SHADOW"])
def test_nothing_is_sent_without_both_flags(operator, monkeypatch, flag, snapshot):
    monkeypatch.delenv(flag)
    run = operator.run("--model", "--yes")
    assert (run.status, run.out, operator.model.received, operator.fates()) == (1, "", [], [REFUSED])
    assert steady(run.err) == snapshot


def test_a_piped_yes_is_not_consent(operator, monkeypatch, snapshot):
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    run = operator.run("--model")
    assert (run.status, operator.model.received, operator.fates()) == (1, [], [REFUSED])
    assert steady(run.err) == snapshot


def test_a_person_sees_the_address_and_the_text_and_may_then_agree(operator, at_a_terminal):
    status, screen = at_a_terminal(b"s\ny\n")
    assert (status, operator.fates(), operator.receipts()[0]["consent"]) == (0, [PLANNED], "terminal")
    assert screen.index(operator.model.url.removesuffix("/v1")) < screen.index("Send it?")
    for message in operator.model.requests[0]["messages"]:
        assert message["content"] in screen.replace("\r\n", "\n")


def test_enter_alone_means_no(operator, at_a_terminal):
    status, _ = at_a_terminal(b"\n")
    assert (status, operator.model.received, operator.fates()) == (1, [], [REFUSED])


def test_the_question_lapses_when_nobody_answers(operator, monkeypatch, snapshot):
    ours, theirs = os.openpty()
    with open(ours), open(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(consent, "PATIENCE_S", 0.01)
        patch.setattr(sys, "stdin", terminal)
        patch.setattr(sys, "stderr", terminal)
        assert operator.run("--model").status == 1
    assert steady(operator.receipts()[0]["reason"]) == snapshot


def test_consent_covers_one_call(operator):
    operator.plan()
    assert operator.run("--model").status == 1
    assert (len(operator.model.received), operator.fates()) == (1, [PLANNED, REFUSED])


def test_plain_plan_asks_no_model_and_loads_no_egress_code(operator, cli):
    result = cli("plan", operator.request, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (result.returncode, operator.model.received, operator.receipts()) == (0, [], [])
    assert "execution.layer" in result.stderr and "execution.model_planner" not in result.stderr


def test_the_receipt_is_on_disk_before_the_endpoint_hears_anything(operator):
    seen = []
    operator.model.script = lambda request: Reply(str(seen.append(operator.fates())))
    operator.plan()
    assert seen == [[("send", "unknown")]]


def test_no_receipt_means_no_call(operator):
    write(operator.folder, {"receipts.db": "not a database, and long enough to be taken for one" * 9})
    assert (operator.run("--model", "--yes").status, operator.model.received) == (2, [])


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("deadline_s = 31", "deadline_s"),
        ('daily_calls = "many"', "daily_calls"),
        ('key_env = "NO_SUCH_KEY_HERE"', "key_env"),
        ('api_key = "hunter2hunter2"', "api_key: unknown key"),
    ],
)
def test_a_bad_setting_is_named_and_still_leaves_a_receipt(operator, settings, complaint):
    operator.configure(settings)
    run = operator.run("--model", "--yes")
    assert (run.status, operator.model.received, operator.fates()) == (2, [], [REFUSED])
    assert complaint in run.err and "hunter2" not in run.err


def test_an_address_may_hold_no_password(operator):
    operator.configure(endpoint=operator.model.url.replace("//", "//ada:hunter2@"))
    run = operator.run("--model", "--yes")
    assert (run.status, operator.model.received) == (2, [])
    assert "hunter2" not in run.err + json.dumps(operator.receipts())


def test_failed_calls_spend_the_budget_and_refusals_and_yesterdays_do_not(operator, snapshot):
    operator.configure("daily_calls = 2")
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    said = {"actor": "operator", "asked": "", "rung": None, "evidence": [], "reason": "", "dry_run": False}
    old = ReceiptEntry.opening("old", capability="model_plan", decision="send", time=yesterday, **said)
    ReceiptStore(operator.folder).append(old)
    operator.run("--model")
    operator.plan()
    operator.model_says(text="no")
    operator.plan()
    run = operator.run("--model", "--yes")
    assert (run.status, len(operator.model.received)) == (1, 2)
    assert steady(run.err) == snapshot


def test_the_budget_holds_across_processes(operator, cli):
    operator.configure("daily_calls = 2")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: cli("plan", "--model", "--yes", "hello"), range(4)))
    assert sorted(result.returncode for result in results) == [0, 0, 1, 1]
    assert (len(operator.model.received), sorted(operator.fates())) == (2, [REFUSED] * 2 + [PLANNED] * 2)


def test_of_attempts_that_reach_the_last_call_together_one_gets_it(operator):
    together = threading.Barrier(8)

    def attempt(_):
        with Attempt(operator.folder) as one:
            together.wait()
            one.spend(ModelSettings(daily_calls=1))

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(attempt, number) for number in range(8)]
        until(lambda: all(future.done() for future in futures))
    assert sum(isinstance(future.exception(), Refusal) for future in futures) == 7
