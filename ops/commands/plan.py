"""`plan`: the task graph for a request, through the same code as a live turn."""

import argparse
import json
import os
import sys
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

from ...execution.installed.host import operator_host
from ...execution.installed.installation import adopt_flags
from ...execution.layer import Layer
from ...execution.receipts.entry import SCHEMA
from ...execution.receipts.receipt import RecordedPlan
from ...execution.storage.home import hermes_home
from ...execution.storage.text_files import bounded_lines
from ...planner.errors import PlannerError, Refusal, RequestError
from ...planner.records import explain
from ...policy.settings.flags import Flags
from ..terminal.output import many_lines, one_line, print_json
from ..terminal.plan_text import four_questions, graph_text, mermaid

MAX_LINE_BYTES = 64 << 20


class RequestLine(BaseModel):
    request: str
    cwd: str | None = None
    session: str | int | None = None
    history: list[dict[str, Any]] | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", nargs="*", metavar="REQUEST", help="what you would ask the agent")
    parser.add_argument("--cwd", metavar="DIR", help="the session's directory (default: this one)")
    parser.add_argument("--read", action="store_true", help="run the allowed reads, confined, and show the briefing")
    parser.add_argument("--job", metavar="ID", help="show a scheduled job's routine, in force or proposed")
    parser.add_argument("--jsonl", action="store_true", help="answer each JSON line of standard input with one")
    parser.add_argument("--mermaid", action="store_true", help="print a Mermaid flowchart")
    parser.add_argument("--model", action="store_true", help="ask a model for the plan; needs the EGRESS flag")
    parser.add_argument("--yes", action="store_true", help="consent to this one --model call without being asked")


def run(options: argparse.Namespace) -> int:
    if sum(map(bool, (options.request, options.jsonl, options.job))) != 1:
        raise PlannerError("give either a request, in quotes, or --jsonl, or --job")
    if options.mermaid and (options.json or options.jsonl):
        raise PlannerError("--mermaid prints no JSON; choose one")
    if options.yes and not options.model:
        raise PlannerError("--yes consents to a --model call; add --model or leave it out")
    if options.model and options.jsonl:
        raise PlannerError("--model needs consent for each call, so it takes one request and not --jsonl")
    if options.job:
        return _show_routine(options)
    if options.model:
        plan = _ask_a_model(options)
    else:
        with Layer(flags=()) as layer:
            if options.jsonl:
                return _answer_lines(layer, options)
            plan = layer.plan(" ".join(options.request), cwd=options.cwd, read=options.read, host=operator_host)
    graph = RecordedPlan.model_validate(plan)
    if options.json:
        print_json(plan)
    elif options.mermaid:
        print(mermaid(graph))
    else:
        adopt_flags(hermes_home())
        reads_are_on = options.read or Flags(os.environ).on("READ")
        print(f"{_title(plan)}\n{graph_text(graph, reads_are_on)}\n\n{four_questions(graph)}")
        if options.read:
            print(f"\nBriefing\n{many_lines(plan['briefing']) or '  (none)'}")
    return 0


def _show_routine(options: argparse.Namespace) -> int:
    from ...evals.routines.study import study_jobs
    from ..routines.text import graph_of, proposal_lines, step_lines

    if options.read or options.model:
        raise PlannerError("--job runs nothing and asks no model; leave out --read and --model")
    if not (studies := study_jobs(hermes_home(), only=[options.job])):
        raise PlannerError(f"no job that calls a model has the id {options.job!r}; see `hermes cron list`")
    study = studies[0]
    proposals, plan = list(study.proposals()), study.in_force.plan if study.in_force else study.plan
    if plan is None:
        raise Refusal(f"job {options.job} has no routine, since {study.why_not().reason}")
    graph = graph_of(plan, "trust" if study.in_force else "proposed")
    if options.json:
        offered = [proposal.model_dump() for proposal in proposals]
        print_json({"schema": SCHEMA, **graph.model_dump(), "briefing": "", "job": options.job, "proposals": offered})
    elif options.mermaid:
        print(mermaid(graph))
    else:
        title = f"{study.in_force.id}, in force" if study.in_force else "not accepted yet"
        granted = [f"  {line}" for step in plan.tasks for line in step_lines(step)] if study.in_force else []
        proposed = [line for proposal in proposals for line in proposal_lines(proposal)]
        print(one_line(f"Routine of {study.job.title}: {title}"), graph_text(graph), sep="\n")
        for heading, lines in (("Its steps, word for word", granted), ("Proposed", proposed)):
            print("\n".join(map(one_line, ["", heading, *lines, ""])) * bool(lines), end="")
    return 0


def _ask_a_model(options: argparse.Namespace) -> dict[str, Any]:
    from ...execution.model_planner.consent import ask_consent
    from ...execution.model_planner.planner import plan_with_model

    consent = partial(ask_consent, given=options.yes, printable=many_lines)
    request = " ".join(options.request)
    plan = plan_with_model(
        hermes_home(), request, cwd=options.cwd, read=options.read, host=operator_host, consent=consent
    )
    if problem := plan["model"]["problem"]:
        print(one_line(f"The model gave no usable plan, so this is the rule plan: {problem}"), file=sys.stderr)
    return plan


def _title(plan: dict[str, Any]) -> str:
    if not (model := plan.get("model")):
        return "Plan"
    return one_line(f"Plan by {model['name']}" if model["used"] else "Plan by the rules, as the model gave none")


def _answer_lines(layer: Layer, options: argparse.Namespace) -> int:
    """Answers each line of the input. One that fails gets an empty plan with an `error`, so the caller can go on."""
    status = 0
    for number, raw in enumerate(bounded_lines(sys.stdin.buffer, MAX_LINE_BYTES), 1):
        if raw.strip():
            try:
                answer = _answer(layer, raw, options)
            except Exception as error:
                answer, status = {"schema": SCHEMA, "tasks": [], "briefing": "", "error": f"line {number}: {error}"}, 2
            print(json.dumps(answer), flush=True)
    return status


def _answer(layer: Layer, raw: bytes, options: argparse.Namespace) -> dict[str, Any]:
    if len(raw) > MAX_LINE_BYTES:
        raise RequestError("longer than 64 MiB; send less history")
    try:
        line = RequestLine.model_validate(json.loads(raw))
    except ValidationError as error:
        raise RequestError(f"{explain(error)}; send an object with a request") from error
    except ValueError as error:
        raise RequestError(f"not JSON: {error}") from error
    return layer.plan(
        line.request,
        cwd=line.cwd or options.cwd,
        session="" if line.session is None else str(line.session),
        history=line.history or (),
        read=options.read,
        host=operator_host,
    )
