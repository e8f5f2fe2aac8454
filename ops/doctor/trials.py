"""One trial for each feature that a flag turns on. Each gets a scratch Hermes, and says what went wrong."""

import json
import time
from contextlib import suppress
from typing import Any

from ...evals.rig.model import Body, Reply, ScriptedModel
from ...evals.rig.scratch import LIMIT_S, ScratchHermes
from ...execution.launch import own_command
from ...execution.orders.gateway import Gateway, OutOfTime
from ...execution.processes import run
from ...planner.errors import PlannerError
from ...planner.learning import MIN_EXAMPLES
from ...policy.settings.flags import PREFIX

READ = ("SHADOW", "READ")
PATIENT = "deadline_ms = 20000\nholdout = 0\n"
TEXT = "Written for the doctor"
# What each request must have read ahead.
_READS = {
    "skill_view": "Use the stocktake skill.",
    "list_jobs": "What cron jobs do I have?",
    "machine_state": "How much disk is left?",
    "session_search": 'Search our past conversations for "quince".',
}


def run_planner(hermes: ScratchHermes, flags: tuple[str, ...], *arguments: str) -> Any:
    """What one of our commands prints as JSON."""
    command = [*own_command(), *arguments, "--json"]
    done = run(command, cwd=hermes.workspace, env=hermes.environment(*flags), limit_s=LIMIT_S, name=arguments[0])
    if not done.stdout:
        raise PlannerError(done.cause)
    return json.loads(done.stdout)


def _other_reads(hermes: ScratchHermes, model: ScriptedModel) -> str | None:
    skill = hermes.home / "skills" / "stocktake" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: stocktake\ndescription: Count the stock.\n---\nCount the mugs.\n")
    hermes.run("chat", "-Q", "-q", " ".join(_READS.values()), flags=READ)
    tasks = {task["capability"]: task for turn in hermes.receipts() for task in turn.get("plan", {}).get("tasks", ())}
    unread = [name for name in _READS if tasks.get(name, {}).get("verdict") not in ("brief", "rehearse")]
    unread += [name for name in _READS if "failed" in tasks.get(name, {}).get("lifecycle", ())]
    causes = (f"{name}: {tasks.get(name, {}).get('reason', 'not planned')}" for name in unread)
    return "; ".join(causes) or _unless_sent(model, "Count the mugs", hermes)


def _job_is_briefed(hermes: ScratchHermes, model: ScriptedModel) -> str | None:
    hermes.configure_planner(f'{PATIENT}platforms = ["cron"]\n')
    (hermes.workspace / "stock.md").write_text(TEXT)
    _create_job(hermes, "Read stock.md")
    hermes.run("cron", "run", "doctor", flags=READ)
    return _unless_sent(model, TEXT, hermes)


def _routine(hermes: ScratchHermes, model: ScriptedModel) -> str | None:
    def checks(request: Body) -> Reply:
        has_seen = "state: well" in json.dumps(request["messages"][1:])
        return Reply("[SILENT]") if has_seen else Reply(calls=(("terminal", {"command": "cat state.txt"}),))

    model.script, flags = checks, (*READ, "WRITE")
    (hermes.workspace / "state.txt").write_text("state: well")
    _create_job(hermes, "Look after the widget.")
    for _ in range(MIN_EXAMPLES):
        hermes.run("cron", "run", "doctor")
    if not (proposals := run_planner(hermes, flags, "reflect")["jobs"]):
        return f"none was proposed after {MIN_EXAMPLES} like runs, so Hermes's history may have changed its form"
    run_planner(hermes, flags, "reflect", "--accept", proposals[0]["id"])
    model.received.clear()
    hermes.run("cron", "run", "doctor", flags=flags)
    if len(model.received) > 1:
        return "the model was still asked for its step"
    return _unless_sent(model, "state: well", hermes)


def _create_job(hermes: ScratchHermes, prompt: str) -> None:
    place = ("--workdir", str(hermes.workspace), "--deliver", "local", "--name", "doctor")
    hermes.run("cron", "create", "every 1h", prompt, *place)


def _notes(hermes: ScratchHermes, model: ScriptedModel) -> str | None:
    (vault := hermes.user_home / "vault").mkdir()
    (vault / "Boiler.md").write_text(TEXT)
    hermes.configure_planner(f"{PATIENT}[brain]\nvault = {json.dumps(str(vault))}\n")
    run_planner(hermes, (*READ, "BRAIN"), "brain", "index")
    hermes.run("chat", "-Q", "-q", "What does [[Boiler]] say?", flags=(*READ, "BRAIN"))
    return _unless_sent(model, TEXT, hermes)


def _order(hermes: ScratchHermes, model: ScriptedModel) -> str | None:
    model.script = _writes_once
    flags = (*READ, "WRITE")
    order = run_planner(hermes, flags, "run", "Write it down.")
    if order.get("state") != "waiting" or _was_written(hermes):
        return f"its write was not held: {order.get('reason') or order.get('state')}"
    (held,) = run_planner(hermes, flags, "queue")
    order = run_planner(hermes, flags, "queue", "approve", held["id"]).get("resumed") or {}
    return None if order.get("state") == "completed" and _was_written(hermes) else "it did not go on once approved"


def _prompt(hermes: ScratchHermes, model: ScriptedModel) -> str | None:
    model.script = _writes_once
    hermes.configure(approvals={"mode": "manual"})
    give_up_at, was_shown = time.monotonic() + LIMIT_S, False
    with suppress(OutOfTime), Gateway(hermes.workspace, hermes.environment() | {f"{PREFIX}WRITE": "all"}) as gateway:
        with suppress(PlannerError):  # 0.19.0 asks by events.
            gateway.call("client.capabilities", give_up_at, server_requests=True)
        session = gateway.call("session.create", give_up_at, cwd=str(hermes.workspace))["session_id"]
        gateway.call("prompt.submit", give_up_at, session_id=session, text="Write it down.")
        while (
            time.monotonic() < give_up_at and (event := gateway.next_event(1) or {}).get("type") != "message.complete"
        ):
            if event.get("type") == "approval.request":
                was_shown = TEXT in event["payload"]["command"] and not _was_written(hermes)
                if "reply_to" in event:
                    gateway.reply(event["reply_to"], {"choice": "once"})
                else:
                    gateway.call("approval.respond", give_up_at, session_id=session, choice="once")
    if not was_shown:
        return "no prompt showed the change"
    return None if _was_written(hermes) else "the approved write did not run"


def _model_plan(hermes: ScratchHermes, model: ScriptedModel) -> str | None:
    model.script = lambda request: Reply('{"tasks": []}')
    asked = run_planner(hermes, ("SHADOW", "EGRESS"), "plan", "--model", "--yes", "Hello")["model"]
    return None if asked["used"] else str(asked["problem"])


def _writes_once(request: Body) -> Reply:
    has_tried = any(message["role"] == "assistant" for message in request["messages"])
    return Reply("Done.") if has_tried else Reply(calls=(("write_file", {"path": "made.md", "content": TEXT}),))


def _was_written(hermes: ScratchHermes) -> bool:
    return (hermes.workspace / "made.md").exists()


def _unless_sent(model: ScriptedModel, text: str, hermes: ScratchHermes) -> str | None:
    if any(text.encode() in request for request in model.received):
        return None
    return next((str(receipt["reason"]) for receipt in hermes.receipts()), "no turn was recorded")


# The flag, the name, what is expected, and the trial.
TRIALS = (
    ("READ", "other reads", "a skill, the jobs, the machine and the history were read ahead", _other_reads),
    ("READ", "a job's briefing", "its prompt was found inside Hermes's wrapping", _job_is_briefed),
    ("BRAIN", "notes", "a note was briefed", _notes),
    ("WRITE", "a routine", "it was learned from a job's runs, and saved a call", _routine),
    ("WRITE", "a work order", "its write was held, and it went on once that was approved", _order),
    ("WRITE", "approval in a conversation", "the TUI showed the diff, and the answer ran it", _prompt),
    ("EGRESS", "a model's plan", "Hermes's provider was asked", _model_plan),
)
