"""The promises for the reads of logs, the machine, Hermes's own state, skills and git, in the real Hermes."""

import json
from dataclasses import replace

from promises.test_4_the_read_side_cannot_write import state_of, targets  # noqa: F401

from hermes_planner import Layer, hookimpl
from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.evidence.briefings import BRIEFING_START
from hermes_planner.execution.read.catalog import BUILT_IN_READERS
from hermes_planner.execution.write.queue import WriteQueue
from support import vandal
from support.extensions import install_hermes_plugin
from support.files import write
from support.releases import IS_LATER
from support.server import asked, furnish, skill
from support.surfaces import READ, SHADOW
from support.telegram import Telegram
from support.waiting import until

NEEDS = {
    "any errors in app.log?": ["till jammed", "sold mug 17999"],
    "any errors in the gateway log?": ["polling timed out"],
    "how much disk is left?": ["free of"],
    "why is the server slow?": ["Load average", "available of", "PID"],
    "is the bot still running?": ["hermes gateway run"],
    "what time is it?": ["(UTC"],
    "check the gateway log": ["Sending response" if IS_LATER else "telegram connected"],
    "did the backup job run last night?": ["tape ran out"],
    "what does backup.sh do?": ["tar czf"],
    "do my weekly review": ["Count the mugs."],
    "write me a commit message": ["+price = 14"],
    "which branch am I on?": ["* glazing"],
}
EVERYTHING = (
    "Any errors in app.log? Check the gateway log. How much disk is left? What cron jobs do I have? "
    "What does backup.sh do? Use the weekly-review skill. What did I change?"
)
KINDS = {"read_log", "hermes_log", "machine_state", "list_jobs", "hermes_script", "skill_view", "git_state"}


def set_the_scene(hermes, config=""):
    furnish(hermes.home, hermes.workspace)
    hermes.configure_planner(f"deadline_ms = 30000\nholdout = 0\n{config}")


def last_briefing(model):
    newest = [message for message in model.requests[-1]["messages"] if message["role"] == "user"][-1]
    return newest["content"].partition(BRIEFING_START)[2]


def test_on_telegram_the_first_request_holds_what_each_needs_and_leaves_one_receipt(hermes, model):
    set_the_scene(hermes, 'platforms = ["telegram"]')
    write(hermes.home, skill("stocktake"))
    hermes.extra_environment["HERMES_PLANNER_WRITE"] = "all"
    nothing = [
        "thanks!",
        "why did the bot crash this morning?",
        "use the weekly-review skill again",
        "/stocktake use the stocktake skill",
    ]
    with Telegram(hermes, READ) as telegram:
        for request in (*NEEDS, *nothing):
            telegram.ask(request)
            briefing = last_briefing(model)
            assert [text for text in NEEDS.get(request, ()) if text not in briefing] == [], request
            assert bool(briefing) == (request in NEEDS), request
            assert not any(text in briefing for text in ("PRIVATE", "NAMESAKE", "how much disk"))
        until(lambda: all("closed" in receipt for receipt in hermes.receipts()))
    assert len(hermes.receipts()) == len(model.requests) == len(NEEDS) + len(nothing)
    assert WriteQueue(hermes.home).waiting() == [], "the gate took a question to the guards for a call"
    assert json.loads((hermes.home / "skills/.usage.json").read_text())["weekly-review"]["use_count"] == 1


GUARD = """
def register(ctx):
    block = {"action": "block", "message": "no"}
    ctx.register_hook("pre_tool_call", lambda args, **_: block if "diff" in args.get("command", "") else None)
"""


def test_at_the_terminal_off_is_off_shadow_is_invisible_and_guards_are_obeyed(hermes, model):
    set_the_scene(hermes)
    install_hermes_plugin(hermes, GUARD)
    looks = (("terminal", {"command": "df -h >/dev/null; git status -s"}), ("skill_view", {"name": "weekly-review"}))
    model.script = lambda request: Reply("Done.") if len(request["messages"]) > 2 else Reply(calls=looks)

    def sent(flags):
        model.received.clear()
        hermes.run("chat", "-Q", "-q", EVERYTHING, flags=flags)
        return list(model.received)

    plain = sent(())
    assert not (hermes.data / "receipts.db").exists()
    assert sent(SHADOW) == plain
    (shadow,) = hermes.receipts()
    assert {task["capability"] for task in shadow["plan"]["tasks"] if task["verdict"] == "brief"} == KINDS
    assert shadow["opened_with"] == {"git_state": True, "machine_state": True, "skill_view": True}

    sent(READ)
    briefing = model.requests[0]["messages"][-1]["content"]
    assert all(f"\n{kind} {{" in briefing for kind in KINDS) and "price = 14" not in briefing
    assert "a guard stops it (block): no" in [task["detail"] for task in hermes.receipts()[0]["plan"]["tasks"]]
    assert b"till jammed" not in (hermes.data / "receipts.db").read_bytes()


def test_each_read_needs_its_own_tool_its_guards_leave_and_its_rung(home, workspace, planner):
    furnish(home, workspace)

    def briefed(**host):
        briefing = asked(workspace, EVERYTHING, **host)["briefing"]
        return {kind for kind in KINDS if f"\n{kind} {{" in briefing}

    by_tool = {"terminal": {"machine_state", "git_state"}, "cronjob": {"list_jobs"}, "skill_view": {"skill_view"}}
    by_tool["read_file"] = {"read_log", "hermes_log", "hermes_script"}
    for tool, kinds in by_tool.items():
        assert briefed(tools=frozenset({tool})) == kinds
        assert briefed(guard=lambda call, tool=tool: "no" if call.tool != tool else None) == kinds
    for kind in KINDS:
        planner("demote", kind)
    assert briefed() == set()


def test_a_worker_that_may_start_git_can_still_not_write_signal_connect_or_start_another_program(workspace, targets):  # noqa: F811
    class WithGit(vandal.Extension):
        @hookimpl
        def read_capabilities(self):
            return [replace(super().read_capabilities()[0], supply=BUILT_IN_READERS["git_state"].supply)]

    before = state_of(write(workspace, {"budget.md": "The ceiling"}))
    with Layer(plugins=[WithGit("support.vandal:vandalise", **targets)], rungs={"vandal": "brief"}) as layer:
        briefing = layer.plan("hello", cwd=workspace, read=True)["briefing"]
    attempts = json.JSONDecoder().raw_decode(briefing.partition("REPORT ")[2])[0]["attempts"]
    assert set(attempts) == set(vandal.attempts("", targets)) and "ALLOWED" not in attempts.values()
    assert state_of(workspace) == before
