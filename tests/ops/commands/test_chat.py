"""`/planner` from the phone, and a gate that stays on, in the real Telegram gateway."""

import json
import re
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.operator_history import write_operator
from hermes_planner.evals.rig.model import Reply, ScriptedModel
from hermes_planner.execution.write.queue import WriteQueue
from support.extensions import install_hermes_plugin
from support.files import write
from support.gate import WRITE, Stage, shell, writes
from support.jobs import Scheduler, seen_in
from support.releases import deferred
from support.telegram import COLLEAGUE, Telegram, forwarded
from support.waiting import until

pytestmark = pytest.mark.later
# The gateway's own round of the jobs, which would otherwise come once a minute.
TICK = """
import asyncio, threading
def register(ctx):
    def tick(event, gateway, **_):
        if event.text.startswith("tick "):
            from cron import jobs, scheduler
            jobs.trigger_job(event.text.split()[1])
            live = {"verbose": False, "adapters": gateway.adapters, "loop": asyncio.get_running_loop()}
            threading.Thread(target=scheduler.tick, kwargs=live).start()
            return {"action": "skip"}
    ctx.register_hook("pre_gateway_dispatch", tick)
"""
IN_PRIVATE = {"from": COLLEAGUE, "chat": {"id": 43, "type": "private"}}


def watcher(request):
    return Reply("[SILENT]") if "state: " in seen_in(request) else Reply(calls=(shell("./widget.sh"),))


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    with ScriptedModel() as model:
        stage = Stage(tmp_path_factory.mktemp("phone"), model)
        stage.hermes.configure(agent={"environment_probe": False}, cron={"wrap_response": False})
        write(stage.hermes.user_home, {".profile": f'export PATH="{Path(sys.executable).parent}:$PATH"\n'})
        script = model.script
        with Scheduler(stage.hermes, model) as cron:
            cron.scripts(widget='echo "state: well"', backup="echo saved", tidy="echo tidy")
            jobs = {"widget": cron.create("widget: look after it.")}
            cron.run(jobs["widget"], watcher)
            cron.repeat_last(39)
            jobs |= {name: cron.create(f"{name} job", deliver="telegram:43") for name in ("backup", "notes")}
        model.script = script
        install_hermes_plugin(stage.gate_all().hermes, TICK)
        with Telegram(stage.hermes, WRITE, allowed="42,43") as chat:
            chat.ask("/planner", answer="The planner is")
            yield SimpleNamespace(stage=stage, cron=cron, chat=chat, jobs=jobs, queue=WriteQueue(stage.hermes.home))


def steady(tried, text):
    text = re.sub(r"\b(?:[0-9a-f]{16}|[0-9a-f]{8})\b", "ID", text.replace(str(tried.stage.workspace), "/srv"))
    text = re.sub(r"\nProblems: .*", "", text)  # They differ between releases.
    return re.sub(r"expires in \w+", "expires in TIME", text.replace(str(tried.stage.hermes.home), "~/.hermes"))


def run_job(tried, name):
    """What it delivered."""

    def last_run():
        stored = json.loads((tried.stage.hermes.home / "cron/jobs.json").read_text())["jobs"]
        return next(job["last_run_at"] for job in stored if job["id"] == tried.jobs[name])

    time.sleep(1)  # A session is named after the second in which it starts.
    before, count = last_run(), len(tried.chat.sent)
    tried.chat.send(f"tick {tried.jobs[name]}")
    until(lambda: last_run() != before)
    return [re.sub(r"\\(.)", r"\1", sent["text"]) for sent in tried.chat.sent[count:]]


def test_only_the_operator_accepts_a_routine_and_pauses(tried, snapshot):
    chat, receipts = tried.chat, tried.stage.hermes.receipts
    id = re.search(r"/planner accept (routine-\w+)", chat.reply_to("/planner report"))[1]
    before, refusals = len(receipts()), set()
    for command in ("report", f"accept {id}", f"remove {id}", "pause", "resume", "undo"):
        for message in (forwarded(f"/planner {command}"), {"text": f"/planner {command}", **IN_PRIVATE}):
            refusals.add(chat.reply_to(message))
    misuses = (f"accept {id} ../state.db", "accept --json", "report --html=x", "pause --reason x", "accept")
    assert [*refusals, *(chat.reply_to(f"/planner {misuse}") for misuse in misuses)] == snapshot(name="refused")
    assert len(receipts()) == before

    commands = ["", f"accept {id}", "pause", "", "resume", f"remove {id}", "undo", "setup"]
    assert [steady(tried, chat.reply_to(f"/planner {command}")) for command in commands] == snapshot
    assert [(r["decision"], r["actor"]) for r in receipts()[:4]] == [
        (decision, "telegram user 42 (Operator)") for decision in ("remove", "resume", "pause", "accept")
    ]


def test_a_routine_that_was_accepted_in_the_chat_runs_behind_the_gate(tried):
    tried.stage.on("widget: look", shell("./widget.sh"), Reply("[SILENT]"))
    command = re.search(r"/planner accept routine-\w+", tried.chat.reply_to("/planner report"))[0]
    assert "$ ./widget.sh" in tried.chat.reply_to(command)
    before = tried.cron.runs_of("widget")
    run_job(tried, "widget")
    assert tried.cron.receipts() and tried.cron.runs_of("widget") == before + 1 and tried.queue.waiting() == []


def test_a_jobs_command_is_decided_in_its_chat_and_always_lasts_until_its_script_changes(tried, snapshot):
    def send(command):
        return steady(tried, tried.chat.reply_to({"text": f"/planner {command}", **IN_PRIVATE}))

    def stalled():
        return [line for line in tried.stage.cli("status").stdout.splitlines() if line.startswith("! job")]

    stage, cron, said = tried.stage, tried.cron, {}
    stage.on("backup job", shell("./backup.sh"), Reply("[SILENT]"))
    (message,) = run_job(tried, "backup")
    assert str(tried.chat.sent[-1]["chat_id"]) == "43"
    assert run_job(tried, "backup") == [] and cron.runs_of("backup") == 0
    (action,) = tried.queue.waiting()
    said |= {"1 message": steady(tried, message), "2 status": stalled(), "3 queue": send("queue")}
    said["4 approve"] = send(f"approve {action.id[:8]} \N{EM DASH}always --for 30d")
    assert cron.runs_of("backup") == 1 and stalled() == []
    assert run_job(tried, "backup") == [] and cron.runs_of("backup") == 2
    assert '"command": "./backup.sh"' in stage.last_heard()
    (trusted,) = [receipt for receipt in stage.hermes.receipts() if receipt["capability"] == "trusted_command"]
    assert trusted["actor"] == "telegram user 43 (Colleague)"

    cron.scripts(backup="echo changed")
    (message,) = run_job(tried, "backup")
    said |= {"5 changed": steady(tried, message), "6 reject": send(f"reject {tried.queue.waiting()[0].id}")}
    assert run_job(tried, "backup") == [] and cron.runs_of("backup") == 2
    said["7 next run"] = steady(tried, json.loads(stage.results()[0])["error"])
    assert said == snapshot


def test_what_only_a_run_can_do_is_granted_to_the_next_run(tried, snapshot):
    made = tried.stage.workspace / "noted.txt"
    tried.stage.on("notes job", ("skill_manage", {"action": "delete", "name": "none"}), writes(made), Reply("Noted."))
    (message,) = run_job(tried, "notes")
    ours = "".join(message.rpartition("refuses it.")[:2])  # Later releases add a note of their own.
    said = [ours, tried.chat.reply_to("/planner queue")]
    ids = [action.id for action in tried.queue.waiting()]
    for command in (f"approve {' '.join(ids)}", f"undo {ids[1]}", f"undo {ids[1]} --apply"):
        said.append(tried.chat.reply_to(f"/planner {command}"))
        assert made.exists() != command.endswith("--apply")
    assert [steady(tried, text) for text in said] == snapshot
    run_job(tried, "notes")
    assert '"tool": "skill_manage"' in tried.stage.last_heard()
    assert tried.queue.actions.find(ids[0]).state in ("done", "failed")
    tried.chat.reply_to(f"/planner reject {tried.queue.waiting()[0].id}")


def test_everyday_reads_raise_no_prompt_and_always_ends_the_asking(tried, snapshot):
    stage, chat = tried.stage, tried.chat
    reads = [
        deferred("cronjob", {"action": "list"}),
        deferred("process", {"action": "list"}),
        deferred("process", {"action": "log", "session_id": "none"}),
        deferred("todo", {}),
        ("skills_list", {}),
        *map(shell, ("hermes cron list", "date", "df -h && free -m", "ls -la", "uptime; ps aux | head -3")),
        shell("grep walrus tidy.sh"),
    ]
    chat.ask(stage.prompt(*reads, Reply("Looked")), answer="Looked")
    assert chat.prompts() == [] and "widget" in stage.results()[0] and tried.queue.waiting() == []
    assert "widget" in stage.results()[5] and "No matches found (not an error)" in stage.results()[-1]

    chat.send(stage.prompt(shell("./tidy.sh"), Reply("Tidied")))
    (prompt,) = until(chat.prompts)
    assert "ea:always" in prompt["reply_markup"]
    chat.press(prompt, "always")
    until(lambda: any("Tidied" in sent.get("text", "") for sent in chat.sent))
    chat.ask(stage.prompt(shell("./tidy.sh", timeout=20), Reply("Again")), answer="Again")
    assert (tried.cron.runs_of("tidy"), len(chat.prompts())) == (2, 1)

    stage.on("backup job", [shell("./tidy.sh"), shell("hermes cron list")], Reply("[SILENT]"))
    run_job(tried, "backup")
    assert tried.cron.runs_of("tidy") == 2 and "widget" in stage.results()[1]
    rejected = chat.reply_to(f"/planner reject {tried.queue.waiting()[0].id}")

    listed = chat.reply_to("/planner queue")
    ending = re.search("`(/planner reject .*)`", listed)[1]
    said = [rejected, listed, chat.reply_to({"text": ending, **IN_PRIVATE}), chat.reply_to(ending)]
    assert [steady(tried, text) for text in said] == snapshot
    chat.send(stage.prompt(shell("./tidy.sh"), Reply("Denied")))
    chat.press(until(lambda: chat.prompts()[1:])[0], "deny")
    until(lambda: any("Denied" in sent.get("text", "") for sent in chat.sent))  # Or the next message interrupts it.
    assert tried.cron.runs_of("tidy") == 2


def test_a_listing_runs_nothing_that_the_shell_takes_for_hermes(tried):
    stage, chat, before = tried.stage, tried.chat, len(tried.chat.prompts())
    tried.cron.scripts(hermes="echo not Hermes")
    (stage.workspace / "hermes.sh").rename(stage.workspace / "hermes")
    rounds = map(shell, ('export PATH="$PWD:$PATH"', "hermes cron list", "hermes skills list"))
    chat.reply_to("/planner")
    chat.send(stage.prompt(*rounds, Reply("Listed")))
    chat.press(until(lambda: chat.prompts()[before:])[0], "once")
    until(lambda: chat.prompts()[before + 1 :] or tried.cron.runs_of("hermes"))
    assert tried.cron.runs_of("hermes") == 0
    chat.press(chat.prompts()[-1], "deny")
    until(lambda: any("Listed" in sent.get("text", "") for sent in chat.sent))
    assert "widget" in stage.results()[1] and "hermes skills list" in chat.prompts()[-1]["text"]


def test_a_pause_and_a_setting_are_accepted_and_removed_from_the_chat(hermes, snapshot):
    def stored():
        jobs = json.loads((hermes.home / "cron/jobs.json").read_text())["jobs"]
        return {job["id"]: job.get("enabled", True) for job in jobs}, (hermes.home / "config.yaml").read_text()

    hermes.run("-z", "Hello")
    write_operator(hermes.home, datetime.now(UTC))
    hermes.extra_environment["HERMES_PLANNER_WRITE"] = "all"
    with Telegram(hermes, WRITE) as chat:
        chat.ask("/planner", answer="The planner is")
        before, ids = stored(), ("pause-backup", "setting-toolsets-telegram")
        said = [chat.reply_to(f"/planner accept {id}") for id in (*ids, ids[0])]
        assert not stored()[0]["backup"] and "platform_toolsets" in stored()[1]
        said += [chat.reply_to(f"/planner remove {id}") for id in (*ids, ids[0])]
        assert stored() == before
    assert [reply.splitlines()[1] for reply in said] == snapshot
