"""Evidence about the agent's tools, skills, memory, jobs and scripts, and, where asked about, logs and repositories."""

import os
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ...planner.evidence import Evidence, Fact
from ...planner.language.name_forms import HERMES_LOGS, is_log
from ...policy.authority.scope import credential_refusal, shown
from ..files.git import work_tree
from ..files.hermes_files import MAX_SKILLS, installed_skills, jobs_in
from ..files.logs import rotated_part
from ..files.text import read_text
from ..sandbox.protocol import Skip
from .languages import rule_strategy
from .situation import Situation
from .workspace import look_up

MAX_LISTED = 200
MAX_FOLDERS = 150
MAX_ENTRIES = 500
MAX_DEPTH = 2
MAX_ROTATED = 8
# A log this short may have been begun after what is asked about.
FRESH_LOG_BYTES = 4_000
# The share of the deadline that looking for logs may take.
TIME_SHARE = 0.1
_ABOUT_LOGS = frozenset({"log", "log_file", "crash", "stopped", "trouble"})
_ABOUT_GIT = frozenset({"git", "uncommitted", "changes", "diff", "commit", "commits", "commit_message", "branch"})
_NOT_OWN = ("node_modules", "site-packages", "venv", "vendor", "__pycache__")
_ROTATED = re.compile(r"\.log\.\d{1,2}$")
_PACKED = re.compile(r"\.(?:gz|xz|bz2|zst|zip)$")
MAX_MEMORY_BYTES = 1 << 20
MAX_MEMORIES = 200


def surroundings_source(situation: Situation, evidence: Evidence) -> Evidence:
    host, said = situation.host, rule_strategy().parser.topics_in(situation.request.text)
    facts = [Fact(kind="tool", text=name, source="session") for name in sorted(host.tools or ())]
    facts += [_skill_fact(skill.name, skill.description) for skill in installed_skills(situation.home, host).values()]
    facts += [Fact(kind="loaded_skill", text=name, source="conversation") for name in sorted(situation.loaded_skills)]
    facts += situation.look("hermes", lambda: [*_memories(situation.home / "memories"), *_jobs_and_scripts(situation)])
    if said & _ABOUT_LOGS:
        logs = situation.look("logs", lambda: list(_logs(situation)))
        facts += [*logs, *_rotated(situation, evidence, [fact.text for fact in logs if fact.kind == "log"])]
    if said & _ABOUT_GIT:
        facts += _repositories(situation, evidence)
    return evidence.with_facts(facts)


def _jobs_and_scripts(situation: Situation) -> Iterator[Fact]:
    jobs = []
    with suppress(Skip):
        jobs = jobs_in(os.path.realpath(situation.home / "cron"))[:MAX_LISTED]
    yield from (Fact(kind="job", text=job["name"], source="jobs", detail=str(job.get("id"))) for job in jobs)
    run_by = {os.path.basename(str(job.get("script"))): str(job.get("id")) for job in jobs}
    with suppress(OSError), os.scandir(situation.home / "scripts") as entries:
        for name in sorted(entry.name for entry in islice(entries, MAX_LISTED) if entry.is_file()):
            if "." in name[1:] and not credential_refusal(name):
                yield Fact(kind="script", text=name, source="scripts", detail=run_by.get(name, ""))


def _logs(situation: Situation) -> Iterator[Fact]:
    """The logs in the roots, newest first and whether git ignores them or not, and then Hermes's own."""
    for _, path in sorted(_log_files(situation), reverse=True)[:MAX_LISTED]:
        yield Fact(kind="log", text=shown(path, situation.request.cwd), source="logs")
    for name in HERMES_LOGS:
        with suppress(OSError):
            if (file := situation.home / "logs" / f"{name}.log").stat().st_size:
                yield Fact(kind="hermes_log", text=name, source="logs", detail=str(file))


def _rotated(situation: Situation, evidence: Evidence, logs: list[str]) -> Iterator[Fact]:
    """The earlier part of each log that has only just been begun: those that are named, and the newest."""
    text = situation.request.text.lower()
    there = (entry.path for entry in evidence.entries if entry.kind == "file" and is_log(entry.path))
    named = [path for path in (*there, *logs) if os.path.basename(path).partition(".")[0].lower() in text]
    for log in look_up(list(dict.fromkeys([*named, *logs]))[:MAX_ROTATED], situation):
        part = rotated_part(situation.absolute(log.path)) if log.size <= FRESH_LOG_BYTES else None
        for earlier in look_up([part] if part and not _PACKED.search(part) else [], situation):
            yield Fact(kind="rotated_log", text=log.path, source="logs", detail=earlier.path)


def _log_files(situation: Situation) -> Iterator[tuple[float, str]]:
    scope, cwd = situation.scope, situation.request.cwd
    stop_at = time.monotonic() + situation.settings.deadline_ms / 1000 * TIME_SHARE
    folders = deque((root, 0) for root in sorted(scope.roots, key=lambda root: root != scope.root_of(cwd)))
    for _ in range(MAX_FOLDERS):
        if not folders or time.monotonic() > stop_at:
            return
        folder, depth = folders.popleft()
        with suppress(OSError):
            if not os.path.isdir(folder):  # A root can be a single file.
                yield from [(os.stat(folder).st_mtime, folder)] if is_log(folder) else []
                continue
            with os.scandir(folder) as listing:
                entries = [entry for entry in islice(listing, MAX_ENTRIES) if not entry.name.startswith(".")]
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_OWN and not scope.hides(entry.path):
                    if entry.name in ("log", "logs"):
                        folders.appendleft((entry.path, depth))
                    elif depth < MAX_DEPTH:
                        folders.append((entry.path, depth + 1))
                elif is_log(entry.path) and not _ROTATED.search(entry.name) and entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    yield from [(status.st_mtime, entry.path)] if status.st_size and not scope.hides(entry.path) else []


def _repositories(situation: Situation, evidence: Evidence) -> Iterator[Fact]:
    """The repository that the session is in, and those that the request names."""
    scope, cwd, text = situation.scope, situation.request.cwd, situation.request.text.lower()
    here = scope.workspace if scope.is_too_wide(cwd) else cwd
    if here and work_tree(here, scope):
        yield Fact(kind="repository", text=shown(here, cwd), source="git", detail="here")
    for entry in evidence.entries:
        is_named = entry.kind == "folder" and os.path.basename(entry.path).lower() in text
        if is_named and (path := situation.absolute(entry.path)) != here and os.path.lexists(f"{path}/.git"):
            yield Fact(kind="repository", text=entry.path, source="git")


@lru_cache(maxsize=2 * MAX_SKILLS)
def _skill_fact(name: str, description: str) -> Fact:
    return Fact(kind="skill", text=name, source="skills", detail=description)


def _memories(folder: Path) -> list[Fact]:
    facts = []
    for name in ("MEMORY.md", "USER.md"):
        with suppress(Skip):
            entries = read_text(str((folder / name).resolve()), MAX_MEMORY_BYTES).content.split("\n§\n")
            facts += [Fact(kind="memory", text=entry.strip(), source=name) for entry in entries if entry.strip()]
    return facts[:MAX_MEMORIES]
