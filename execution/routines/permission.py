"""What may be a step at all, what keeps one from running now, and which calls an accepted routine has approval for."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...planner.calls import Call
from ...planner.capabilities.tool_names import KNOWN_READS
from ...planner.routines.binding import Step
from ...planner.routines.wording import Place
from ...policy.authority.scope import CREDENTIAL_PATH
from ...policy.secrets.redaction import MASK, holds_secret, redact
from ..authority.state import Authority
from ..installed.verdicts import objection_to
from ..write.queue import WriteQueue

_SCRIPT = re.compile(r"[\w~$./@+-]+\.(?:bash|sh|py|[cm]?js|ts|rb|pl|php)\b")
# Hermes takes milliseconds over each, and a replay asks about the same few commands for every run.
_objection_to = lru_cache(maxsize=256)(objection_to)


def may_be_a_step(call: Call) -> bool:
    """Whether a call may be stored as a step: it holds no secret, masked or not, and Hermes has no objection."""
    values = [str(value) for value in call.arguments.values()]
    if any(holds_secret(value) or MASK in redact(value) or re.search(r"\*\*\*|\w\.\.\.\w", value) for value in values):
        return False
    return not (call.command and _objection_to(call.command))


def demoted_tools(home: Path, authority: Authority, tools: Collection[str]) -> set[str]:
    """The tools that a person has demoted. Accepting a routine does not overrule that."""
    reads = {
        name
        for name, change in authority.changes.items()
        if change.decision == "demote" and change.actor != "planner" and name in tools
    }
    return reads | {tool for tool in set(tools) - KNOWN_READS if WriteQueue(home).rungs.of(tool).rung == "propose"}


def names_credentials(step: Step) -> bool:
    """Whether a value from an earlier result, which no person has seen, names a file of credentials."""
    given = set(str(step.task.arguments).split())
    new = (word for word in str(dict(step.call.arguments)).split() if word not in given)
    return any(re.search(CREDENTIAL_PATH, word.strip("'\",{}")) for word in new)


def script_digests(steps: Sequence[Step], start: Place) -> dict[str, dict[str, str]]:
    """For each step, the digest of each file that it runs."""
    digests = {}
    for step, before in zip(steps, [start, *(step.meaning.after for step in steps)], strict=False):
        place = before._replace(directory=before.resolve(str(step.call.arguments.get("workdir") or ".")))
        named = {at.resolve(word) for word in _SCRIPT.findall(step.call.command) for at in (place, step.meaning.after)}
        digests[step.task.id] = {path: _digest(Path(path)) for path in sorted({*step.meaning.scripts, *named})}
    return digests


def has_unchanged_scripts(step: Step, place: Place, accepted: Mapping[str, Mapping[str, str]]) -> bool:
    """Whether the step's scripts are as they were accepted. One that cannot be read here may have changed."""
    found = script_digests([step], place)[step.task.id]
    return found == accepted.get(step.task.id) and all(found[script] for script in step.meaning.scripts)


def _digest(path: Path) -> str:
    """A file's digest, which is empty if it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return ""
