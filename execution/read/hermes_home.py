"""The capabilities that each read one folder of Hermes's home: its logs, its scripts, its jobs and their output."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from ...planner.calls import Arguments
from ...planner.language.name_forms import HERMES_LOGS
from ...policy.authority.scope import credential_refusal, is_within
from ...policy.secrets.redaction import may_hold_secret
from ..files.hermes_files import jobs_in
from ..files.logs import log_end
from ..sandbox.protocol import Access, Finding, Passage, Skip, Supplies
from .read_file import file_reader, inside_hermes, lines_of, quotable
from .reader import AgentUse, Reader, same

if TYPE_CHECKING:
    from ..evidence.situation import Situation

_RECORD = re.compile(
    r".{0,40}?\b(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)\b\W"
    r"(?:\[[^\]]*\] )?(?:(?P<logger>[\w.]+): )?(?P<message>.*)"
)
_QUOTES = re.compile(
    r"""(?: msg | text | content | preview | prompt | reasoning | refusal | response | command | cmd | args | arguments
          | query | transcript | caption | title | subject | body | payload | input | said | says )["']?[ ]?[=:]
        | \bmessage(?:=|[ ]from\b|:?[ ]["']) | inbound[ ]message | outbound | returned[ ]error | tool.call
        | slash[ ]command | (?:parse|invalid)[ ]JSON""",
    re.VERBOSE | re.IGNORECASE,
)
_WORKS_FOR_A_CONVERSATION = re.compile(r"(?:agent|tools|run_agent|model_tools|cli)\b")
# Words in quotes, or after a colon, unless they are a job's name or `key=value`.
_FREE_TEXT = re.compile(r"""(?<![Jj]ob )(?<!\w)["'][^"']* |(?<!ID): (?![\w.-]+=)\S+ \S""")
_FRAME = re.compile(r"[ \t]|Traceback \(|During handling|The above exception|$")
PREVIEW_CHARS = 100
MAX_ERROR_CHARS = 400
MAX_OUTPUT_CHARS = 2_500
_SHOWN = ("state", "last_run_at", "last_status", "last_delivery_error", "next_run_at", "deliver", "script", "skills")


@dataclass
class HermesLog:
    name: Literal["gateway", "agent", "errors"]
    lines: int | None = field(default=None, metadata={"ge": 1, "le": 500})
    errors: bool = False


def hermes_log(arguments: Arguments, access: Access) -> Finding:
    """The end of one of Hermes's own logs, without what anyone said to it."""
    path = f"{access.sources[0]}/{arguments['name']}.log"
    return log_end(path, access, arguments["lines"], arguments["errors"], _without_conversations)


def _without_conversations(lines: list[str]) -> list[str]:
    """The lines of a record that quote nobody. Hermes logs the start of each message, and what tools were given."""
    record = _RECORD.match(lines[0])
    if not record or _QUOTES.search(lines[0]):
        return []
    if record["level"] in ("DEBUG", "INFO"):
        may_quote = _WORKS_FOR_A_CONVERSATION.match(record["logger"] or "") or _FREE_TEXT.search(record["message"])
        return [] if may_quote or record["level"] == "DEBUG" else lines[:1]
    if not lines[1:] or not lines[1].startswith("Traceback ("):
        return lines[:1]
    # Of what is no frame, only the line that names the exception.
    named = (line for above, line in pairwise(lines) if _FRAME.match(line) or above.startswith(" "))
    return [lines[0], *(line for line in named if line.startswith("  File ") or not _QUOTES.search(line))]


def _covers_a_log(use: AgentUse) -> Iterator[Arguments]:
    names = [(inside_hermes(path, "logs") or "").removesuffix(".log") for path in use.paths]
    if use.program == "hermes" and list(use.words[1:2]) == ["logs"]:
        names = [word for word in use.words if word in HERMES_LOGS] or ["agent"]
    yield from ({"name": name} for name in names if name in HERMES_LOGS)


@dataclass
class HermesScript:
    name: str = field(metadata={"min_length": 1, "pattern": r"^[^\x00]+$"})
    """Its path below `scripts` in Hermes's home."""


def hermes_script(arguments: Arguments, access: Access) -> Finding:
    path = os.path.realpath(os.path.join(access.sources[0], arguments["name"]))
    if not is_within(path, access.sources[0]):
        raise Skip("outside Hermes's scripts")
    if refusal := credential_refusal(path) or credential_refusal(arguments["name"]):
        raise Skip(refusal)
    return lines_of(path, access)


def _covers_a_script(use: AgentUse) -> Iterator[Arguments]:
    yield from ({"name": name} for path in use.paths if (name := inside_hermes(path, "scripts")))


@dataclass
class ListJobs:
    pass


@dataclass
class JobOutput:
    job_id: str = field(metadata={"pattern": r"^[\w-]+$"})


def list_jobs(arguments: Arguments, access: Access) -> Finding:
    """What Hermes's own tool lists, paused jobs included."""
    if not (jobs := jobs_in(access.sources[0])):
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


def job_output(arguments: Arguments, access: Access) -> Finding:
    folder = f"{access.sources[0]}/output/{arguments['job_id']}"
    try:
        newest = max(name for name in os.listdir(folder) if re.fullmatch(r"\d[\d_-]+\.md", name))
    except (OSError, ValueError):
        raise Skip("the job has left no output") from None
    text = quotable(path := f"{folder}/{newest}").content.rstrip()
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


def _covers_the_list(use: AgentUse) -> Iterator[Arguments]:
    is_listed = use.tool == "cronjob" and use.arguments.get("action") == "list"
    is_read = any(inside_hermes(path, "cron") == "jobs.json" for path in use.paths)
    if is_listed or is_read or [use.program, *use.words[1:3]] == ["hermes", "cron", "list"]:
        yield {}


def _covers_an_output(use: AgentUse) -> Iterator[Arguments]:
    outputs = filter(None, (inside_hermes(path, "cron/output") for path in use.paths))
    yield from ({"job_id": output.partition("/")[0]} for output in outputs)


def _only(folder: str, situation: "Situation", seconds_left: float, arguments: Arguments) -> Supplies:
    """Grants a reader that one folder of Hermes's home."""
    real = os.path.realpath(situation.home / folder)
    if not os.path.isdir(real) or situation.scope.is_too_wide(real):
        raise Skip(f"Hermes has no {folder} folder")
    facts = {"now": situation.local_time(), "reads_files": bool(situation.host.name_of("read_file"))}
    return Supplies(facts, sources=[real])


READERS = [
    file_reader(
        name="hermes_log",
        arguments=HermesLog,
        function=hermes_log,
        supply=partial(_only, "logs"),
        matches=same("name"),
        covers=_covers_a_log,
    ),
    file_reader(
        name="hermes_script",
        arguments=HermesScript,
        function=hermes_script,
        supply=partial(_only, "scripts"),
        matches=same("name"),
        covers=_covers_a_script,
    ),
    Reader(
        name="list_jobs",
        arguments=ListJobs,
        function=list_jobs,
        starting_rung="brief",
        tool="cronjob",
        tool_arguments=lambda arguments, finding: {"action": "list", "include_disabled": True},
        tool_result=lambda arguments, finding: {"success": True, "jobs": [one.text for one in finding.passages]},
        supply=partial(_only, "cron"),
        stands_for=("cronjob",),
        matches=same("action"),
        covers=_covers_the_list,
    ),
    file_reader(
        name="job_output",
        arguments=JobOutput,
        function=job_output,
        supply=partial(_only, "cron"),
        matches=same("job_id"),
        covers=_covers_an_output,
    ),
]
