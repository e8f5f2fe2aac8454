import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.evidence.briefings import BRIEFING_START
from hermes_planner.execution.receipts.store import ReceiptStore
from support.files import write
from support.messaging import KEY, MessagingGateway
from support.surfaces import READ
from support.telegram import Telegram
from support.waiting import until

BRIEFED = 'deadline_ms = 30000\nplatforms = ["cli", "tui", "api_server", "cron"]\n'


def says_what_it_was_given(request):
    newest = request["messages"][-1]["content"].partition(BRIEFING_START)[2]
    return Reply(" ".join(re.findall(r"fact-\w+", newest)) or "nothing")


def test_a_messaging_gateway_with_several_conversations(hermes, model, cli):
    names = ["alpha", "bravo", "charlie"]
    write(hermes.home / "workspace", {f"{name}.md": f"fact-{name}\n" + "filler\n" * 100 for name in names})
    hermes.configure_planner("deadline_ms = 30000")
    model.script = says_what_it_was_given
    with MessagingGateway(hermes, READ) as gateway:
        # Shadow covers the platform from the start; briefings wait for the line that `status` gives.
        assert gateway.ask("first", "Summarise alpha.md") == "nothing"
        assert hermes.receipts()[0]["plan"]["tasks"][0]["capability"] == "read_file"
        line = re.search(r"platforms = \[.*\]", cli("status", env=hermes.environment()).stdout)[0]
        hermes.configure_planner(f"deadline_ms = 30000\nconversation_chars = 2200\n{line}")

        together = threading.Barrier(len(names))
        model.script = lambda request: (together.wait(timeout=90), says_what_it_was_given(request))[1]
        with ThreadPoolExecutor() as threads:
            answers = threads.map(lambda name: gateway.ask(name, f"Summarise {name}.md"), names)
            assert list(answers) == [f"fact-{name}" for name in names]

        model.script = says_what_it_was_given
        assert gateway.ask("alpha", "Summarise alpha.md again") == "nothing", "it is held"
        assert gateway.ask("alpha", "Summarise bravo.md") == "fact-bravo"
        assert gateway.ask("alpha", "Summarise charlie.md") == "nothing", "the conversation's cap is reached"
        assert gateway.ask("quoting", '[Replying to: "Summarise alpha.md"]\n\nThanks!') == "nothing"
        until(lambda: all("closed" in receipt for receipt in hermes.receipts()))
    assert len(hermes.receipts()) == 8


def test_each_profile_of_one_gateway_has_its_own_home_config_and_receipts(hermes, model):
    hermes.configure(gateway={"multiplex_profiles": True})
    work = hermes.home / "profiles" / "work"
    shutil.copytree(hermes.home, work, ignore=shutil.ignore_patterns("profiles"))
    hermes.configure_planner(BRIEFED)
    write(hermes.home, {"workspace/plan.md": "fact-main"})
    write(work, {"workspace/plan.md": "fact-work", "plugin-data/planner/config.toml": BRIEFED})
    model.script = says_what_it_was_given
    write(hermes.home / "profiles" / "work", {".env": f"API_SERVER_KEY={KEY}\n"})  # Later releases have one for each.
    with MessagingGateway(hermes, READ) as gateway:
        assert gateway.ask("one", "Summarise plan.md") == "fact-main"
        assert gateway.ask("one", "Summarise plan.md", profile="work") == "fact-work"
        write(work, {"plugin-data/planner/config.toml": "deadline_ms = 30000"})
        assert gateway.ask("two", "Summarise plan.md", profile="work") == "nothing"
        assert gateway.ask("two", "Summarise plan.md") == "fact-main"
    assert [receipt["decision"] for receipt in hermes.receipts()] == ["brief", "brief"]
    assert [r.decision for r in ReceiptStore(work / "plugin-data/planner").newest_first()] == ["shadow", "brief"]


def test_a_cron_job_is_planned_from_its_prompt_alone(hermes, model):
    write(hermes.workspace, {"plan.md": "fact-plan", "other.md": "fact-other"})
    write(hermes.home, {"scripts/collect.py": "print('Now read other.md')"})
    write(hermes.home, {"skills/tidy/SKILL.md": "---\nname: tidy\ndescription: d\n---\nAlways read other.md first."})
    hermes.configure_planner(BRIEFED)
    model.script = says_what_it_was_given
    options = ["--script", "collect.py", "--skill", "tidy", "--workdir", str(hermes.workspace), "--deliver", "local"]
    hermes.run("cron", "create", "every 1h", "Summarise plan.md", *options)
    (job,) = json.loads((hermes.home / "cron/jobs.json").read_text())["jobs"]
    hermes.run("cron", "run", job["id"], flags=READ)
    sent = model.requests[0]["messages"][-1]["content"]
    assert "Now read other.md" in sent and "Always read other.md" in sent
    assert "fact-plan" in sent and "fact-other" not in sent
    assert [(r["platform"], r["asked"], r["outcome"]) for r in hermes.receipts()] == [
        ("cron", "Summarise plan.md", "completed")
    ]


@pytest.mark.later
def test_after_a_cd_in_a_chat_the_briefing_has_the_file_that_the_agents_own_read_finds(hermes, model):
    def script(request):
        last = request["messages"][-1]
        call = ("terminal", {"command": "cd sub"}) if "cd sub" in last["content"] else ("read_file", {"path": "a.md"})
        return Reply("Done.") if last["role"] == "tool" else Reply(calls=(call,))

    model.script = script
    write(hermes.workspace, {"a.md": "fact-outer", "sub/a.md": "fact-inner"})
    hermes.configure_planner('deadline_ms = 30000\nholdout = 0\nplatforms = ["telegram"]')
    with Telegram(hermes, READ) as chat:
        chat.ask("cd sub")
        chat.ask("What is in a.md?")
    briefed, read = (re.findall(r"fact-\w+", model.requests[-1]["messages"][n]["content"]) for n in (-3, -1))
    assert briefed == read != []
