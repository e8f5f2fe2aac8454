"""Finds the skills and the scheduled jobs in Hermes's home as Hermes does, and writes a skill out as `/SKILL` does."""

import json
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..sandbox.protocol import Skip
from .text import read_text, with_plain_line_ends

if TYPE_CHECKING:
    from ..host import Host

MAX_SKILLS = 5_000
MAX_DEPTH = 4
MAX_SUPPORTING = 40
REFRESH_S = 60
_HEAD_BYTES = 4_000
_SUPPORT = ("references", "templates", "scripts", "assets")
_NO_SKILLS = ("node_modules", "site-packages", "venv", "__pycache__")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)(?:\n---|\Z)", re.DOTALL)
# Loading such a skill makes Hermes ask for secrets, pass them on to the shell or quote its config.
_NEEDS_HERMES = re.compile(
    r"\b(?:required_environment_variables|required_credential_files|collect_secrets|env_vars|config)"
    r"""["']?[ \t]*:(?![ \t]*\[\])"""
)
_INLINE_SHELL = re.compile(r"!`[^`\n]+`")


class InstalledSkill(NamedTuple):
    name: str
    description: str
    folder: str
    """With its links resolved."""
    is_ambiguous: bool = False
    """Another has its name, so Hermes refuses to load either by that."""


def skill_folders(home: Path, host: "Host") -> tuple[str, ...]:
    return tuple(os.path.realpath(folder) for folder in (str(home / "skills"), *host.skill_folders))


def installed_skills(home: Path, host: "Host") -> Mapping[str, InstalledSkill]:
    """The skills that are not disabled, by name. A change deep in a folder is seen within a minute."""
    folders = skill_folders(home, host)
    changed = tuple(os.stat(folder).st_mtime_ns for folder in folders if os.path.isdir(folder))
    return _index(folders, host.disabled_skills, changed, int(time.monotonic() // REFRESH_S))


@lru_cache(maxsize=8)
def _index(folders: tuple[str, ...], disabled: frozenset[str], *_when: object) -> dict[str, InstalledSkill]:
    manifests = dict(islice((found for folder in folders for found in _manifests(folder, 0)), MAX_SKILLS))
    skills = [skill for folder, modified in manifests.items() if (skill := _described(folder, modified))]
    uses = Counter(name for skill in skills for name in {skill.name, os.path.basename(skill.folder)})
    return {
        skill.name: skill._replace(is_ambiguous=True) if uses[skill.name] > 1 else skill
        for skill in sorted(skills)
        if skill.name not in disabled
    }


def _manifests(folder: str, depth: int) -> Iterator[tuple[str, int]]:
    """Each skill's folder, and when its SKILL.md changed."""
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing if not entry.name.startswith(".")}
        manifest = entries.get("SKILL.md")
        if manifest and manifest.is_file():
            yield folder, manifest.stat().st_mtime_ns
        for name, entry in entries.items() if depth < MAX_DEPTH else ():
            if entry.is_dir() and name not in _NO_SKILLS and not (manifest and name in _SUPPORT):
                yield from _manifests(os.path.realpath(entry) if entry.is_symlink() else entry.path, depth + 1)
    except OSError:
        return


@lru_cache(maxsize=2 * MAX_SKILLS)
def _described(folder: str, _modified: int) -> InstalledSkill | None:
    """Reads a skill's name and description. None for a skill of another operating system."""
    head = ""
    with suppress(OSError), open(f"{folder}/SKILL.md", "rb") as file:
        head = with_plain_line_ends(file.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace"))
    front = _front_matter(head)
    systems = _field(front, "platforms").strip("[]").lower()
    if systems and sys.platform.replace("darwin", "macos") not in systems:
        return None
    name = _field(front, "name").partition(" #")[0].strip("\"' ")
    return InstalledSkill(name or os.path.basename(folder), _field(front, "description"), folder)


def _front_matter(text: str) -> str:
    return found[1] if (found := _FRONT_MATTER.match(text)) else ""


def _field(front_matter: str, key: str) -> str:
    """The words of one field. Parsing a thousand front matters as YAML would outlast a first turn."""
    found = re.search(rf"^{key}:[ \t]*(?:[>|][+-]?$)?(.*(?:\n[ \t-].*)*)", front_matter, re.MULTILINE)
    return " ".join(found[1].split()).strip("\"'") if found else ""


def as_loaded(name: str, folder: str, content: str) -> str:
    """The skill's text as Hermes would load it. Raises `Skip` for a skill that only Hermes can load."""
    if _NEEDS_HERMES.search(_front_matter(content)):
        raise Skip("it needs secrets or settings, which Hermes sets up when the agent loads it")
    if _INLINE_SHELL.search(content):
        raise Skip("it runs inline shell")
    if "${HERMES_SESSION_ID}" in content:
        raise Skip("it needs an id that Hermes fills in")
    parts = [
        f'[The "{name}" skill. The full skill content is loaded below.]',
        content.strip().replace("${HERMES_SKILL_DIR}", folder),
        f"[Skill directory: {folder}. Relative paths in the skill start there.]",
    ]
    files = (path for part in _SUPPORT for path in sorted(Path(folder, part).rglob("[!.]*")) if path.is_file())
    if names := [str(path.relative_to(folder)) for path in islice(files, MAX_SUPPORTING + 1)]:
        listed = ", ".join(names[:MAX_SUPPORTING]) + " and more" * (len(names) > MAX_SUPPORTING)
        parts.append(f"[Supporting files, which skill_view loads by file_path: {listed}]")
    return "\n\n".join(parts)


def jobs_in(cron_folder: str) -> list[dict[str, Any]]:
    """The scheduled jobs as Hermes stores them, each with a name. Raises `Skip` if there is no such list."""
    try:
        stored = json.loads(read_text(f"{cron_folder}/jobs.json").content, strict=False)
    except (ValueError, RecursionError):
        stored = None
    jobs = stored.get("jobs") if isinstance(stored, dict) else stored
    if not isinstance(jobs, list) or not all(isinstance(job, dict) for job in jobs):
        raise Skip("Hermes's list of jobs is damaged")
    return [job | {"name": str(job.get("name") or str(job.get("prompt") or "")[:50] or job.get("id"))} for job in jobs]
