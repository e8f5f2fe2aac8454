"""The `list_jobs` and `job_output` capabilities: Hermes's scheduled jobs, and what one of them last said."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...planner.capabilities.record import Arguments
from ...policy.secrets.redaction import holds_private_key, may_hold_secret
from ..files.job_list import jobs_in
from ..files.text import read_text
from ..sandbox.protocol import Access, Finding, Passage, Skip, Supplies
from .hermes_paths import inside_hermes, only
from .machine_state import local_time
from .read_file import READ_FILE, file_read
from .reader import AgentUse, Reader, same

if TYPE_CHECKING:
    from ..evidence.situation import Situation

PREVIEW_CHARS = 100
MAX_ERROR_CHARS = 400
MAX_OUTPUT_CHARS = 2_500
_SHOWN = ("state", "last_run_at", "last_status", "last_delivery_error", "next_run_at", "deliver", "script", "skills")


@dataclass
class ListJobs:
    pass


@dataclass
class JobOutput:
    job_id: str = field(metadata={"pattern": r"^[\w-]+$"})


def list_jobs(arguments: dict[str, Any], access: Access) -> Finding:
    """What Hermes's own tool lists, paused jobs included."""
    if not access.sources or not (jobs := jobs_in(access.sources[0])):
        raise Skip("Hermes has no scheduled jobs")  # The user may mean the system's.
    passages, room, given = [Passage(f"Hermes's scheduled jobs, at {access.facts['now']}:")], access.max_chars // 3, 0
    for job in jobs:
        described = list(_described(job, access))
        if (room := room - sum(len(passage.text) + 1 for passage in described)) < 0:
            break
        passages, given = passages + described, given + 1
    return Finding(tuple(passages), "" if given == len(jobs) else f"the first {given} of {len(jobs)} jobs")


def _described(job: Mapping[str, Any], access: Access) -> Iterator[Passage]:
    schedule = job.get("schedule")
    schedule = job.get("schedule_display") or (schedule.get("display") if isinstance(schedule, dict) else schedule)
    shown = {"job_id": job.get("id"), "name": job["name"], "schedule": schedule, "enabled": job.get("enabled", True)}
    shown |= {name: job.get(name) for name in _SHOWN if job.get(name) or name == "last_run_at"}
    if (prompt := str(job.get("prompt") or "")) and not may_hold_secret(prompt[: 4 * PREVIEW_CHARS]):
        shown["prompt_preview"] = prompt[:PREVIEW_CHARS] + "..." * (len(prompt) > PREVIEW_CHARS)
    yield Passage(json.dumps(shown, ensure_ascii=False))
    # Hermes's tool does not show the error, so the session must be able to read the file.
    if (error := str(job.get("last_error") or "")) and access.facts["reads_files"] and not may_hold_secret(error):
        end = "..." * (len(error) > MAX_ERROR_CHARS) + error[-MAX_ERROR_CHARS:]
        yield Passage(f"  last_error of {job.get('id')}: {end}", f"{access.sources[0]}/jobs.json")


def job_output(arguments: dict[str, Any], access: Access) -> Finding:
    folder = f"{access.sources[0] if access.sources else ''}/output/{arguments['job_id']}"
    try:
        newest = max(name for name in os.listdir(folder) if re.fullmatch(r"\d[\d_-]+\.md", name))
    except (OSError, ValueError):
        raise Skip("the job has left no output") from None
    text = read_text(path := f"{folder}/{newest}").content.rstrip()
    if holds_private_key(text):
        raise Skip("it holds a private key")
    notes = [f"the newest run, {path}"]
    head, prompt, rest = text.partition("\n## Prompt\n")
    if prompt:  # It can hold whole skills.
        heading = "\n## Error\n" if "(FAILED)" in head.partition("\n")[0] else "\n## Response\n"
        text = head + "".join(rest.rpartition(heading)[1:]) if heading in rest else head
        notes.append("left out: its prompt")
    if len(text) > MAX_OUTPUT_CHARS:
        text = text[:MAX_OUTPUT_CHARS].rpartition("\n")[0]
        notes.append("only its start")
    return Finding((Passage(text, path),), "; ".join(notes))


def _supply(situation: "Situation", seconds_left: float, arguments: Arguments) -> Supplies:
    return Supplies({"now": local_time(situation), "reads_files": bool(situation.host.name_of("read_file"))})


def _covers_the_list(use: AgentUse) -> Iterator[Arguments]:
    is_listed = use.tool == "cronjob" and use.arguments.get("action") == "list"
    is_read = any(inside_hermes(path, "cron") == "jobs.json" for path in use.paths)
    if is_listed or is_read or [use.program, *use.words[1:3]] == ["hermes", "cron", "list"]:
        yield {}


def _covers_an_output(use: AgentUse) -> Iterator[Arguments]:
    yield from (
        {"job_id": rest.partition("/")[0]} for path in use.paths if (rest := inside_hermes(path, "cron/output"))
    )


READERS = [
    Reader(
        name="list_jobs",
        arguments=ListJobs,
        function=list_jobs,
        starting_rung="brief",
        tool="cronjob",
        tool_arguments=lambda arguments, finding: {"action": "list", "include_disabled": True},
        tool_result=lambda arguments, finding: {"success": True, "jobs": [one.text for one in finding.passages]},
        sources=only("cron"),
        supply=_supply,
        stands_for=("cronjob",),
        matches=same("action"),
        covers=_covers_the_list,
    ),
    Reader(
        name="job_output",
        arguments=JobOutput,
        function=job_output,
        starting_rung="brief",
        tool_arguments=file_read,
        tool_result=READ_FILE.tool_result,
        sources=only("cron"),
        stands_for=("terminal", "read_file"),
        matches=same("job_id"),
        covers=_covers_an_output,
    ),
]
