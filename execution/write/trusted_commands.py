"""Always: lets one exact command run unasked, until that expires or one of its scripts changes."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress

from ...policy.authority.commands import SCRIPT_NAME, named_files
from ...policy.authority.trust import MAX_TRUST_S, trust_lifetime
from ..authority.state import is_paused
from . import entries
from .queue import UNEXPIRED, WriteQueue
from .records import Action, FileState, Job, OnlyOnce, TrustedCommand
from .targets import look_at
from .workspace import expand

_FIRST_CD = re.compile(r"\s*cd +((?:/|~/)[\w./-]*) *&&")
_SYSTEM_PROGRAM = re.compile(r"(?:/usr)?/s?bin/")


def scripts_of(action: Action) -> tuple[FileState, ...] | None:
    """The files that a command may run, as they are now. None for a call that Always cannot cover."""
    if not action.command or action.preview.risk != "code":
        return None
    if not (named := named_files(re.sub(r"\$HOME\b|\$\{HOME\}", lambda _: os.path.expanduser("~"), action.command))):
        return None
    folders = [_folder(action)]
    for word in named.folders:
        folders += [os.path.join(folder, os.path.expanduser(word)) for folder in (folders[0], folders[-1])]

    def files(words: set[str]) -> set[str]:
        found = (path for folder in set(folders) for word in words for path in expand(folder, word))
        return {os.path.normpath(path) for path in found if os.path.isfile(path)}

    on_the_path = {path for word in named.words if "/" not in word and (path := shutil.which(word))}
    scripts = files(named.run) | set(filter(_is_a_program, files(named.words))) | on_the_path
    return tuple(look_at(path) for path in sorted(scripts) if not _SYSTEM_PROGRAM.match(path))


def obstacle(queue: WriteQueue, action: Action) -> str | None:
    """Why Always cannot be chosen for a held call."""
    if action.call.tool != "terminal":
        return "it is no command"
    if action.preview.risk != "code":
        return "Hermes calls it dangerous"
    if action.scripts is None:
        return "it cannot be told which files it runs" if action.preview.targets else "it does not run in this shell"
    if changed := [script.path for script in action.scripts if look_at(script.path) != script]:
        return f"{changed[0]} has changed since the call was held"
    return "the planner is paused" if is_paused(queue.folder) else None


def trust(queue: WriteQueue, actions: Sequence[Action], person: str, lifetime_s: float | None) -> list[TrustedCommand]:
    """Trusts all of the commands or none. A job's holds for that job alone, and any other for no job."""
    expires, given = time.time() + trust_lifetime(lifetime_s), []
    for action in actions:
        if cause := obstacle(queue, action):
            raise OnlyOnce(f"action {action.id} can be approved only without Always, since {cause}")
    for action in actions:
        trusted = TrustedCommand(
            action=action.id,
            digest=_digest(action),
            command=entries.excerpt(action.command),
            folder=_folder(action),
            job=action.call.job,
            scripts=action.scripts or (),
            decided_by=person,
            expires=expires,
        )
        for earlier in _for(queue, action):
            queue.end_approval(earlier, f"receipt {trusted.id} replaced it")
        queue.grant(trusted)
        given.append(trusted)
    return given


def terms(job: Job | None, scripts: Sequence[FileState] | None) -> str:
    """Whom an Always is for and what ends it, for the person who gives it."""
    who = f"job {job.name} alone" if job else "every conversation and order"
    if not scripts:
        return f"It holds for {who}, whatever becomes of the files that it uses."
    watched = " or ".join(script.path for script in scripts)
    return f"It holds for {who}. A change to {watched} ends it, but a change to any other file that it runs does not."


def in_force(queue: WriteQueue) -> list[TrustedCommand]:
    return queue.commands.where(f"state = 'granted' AND {UNEXPIRED}", time.time())


def covering(queue: WriteQueue, action: Action) -> TrustedCommand | None:
    """What lets this call run unasked. Trust in a command whose scripts have changed ends here, for good."""
    if action.preview.risk != "code" or action.call.actor == "background review":
        return None
    for trusted in _for(queue, action):
        if not (changed := set(trusted.scripts) ^ set(scripts_of(action) or ())):
            return None if is_paused(queue.folder) else trusted
        queue.end_approval(trusted, f"{min(script.path for script in changed)} changed")
    return None


def why_asked_again(queue: WriteQueue, action: Action) -> str | None:
    """For a command that was trusted in the past month, why it no longer is."""
    recent = "owner = ? AND state = 'ended' AND json_extract(body, '$.expires') > ?"
    ended = queue.commands.where(recent, _digest(action), time.time() - MAX_TRUST_S) if action.command else []
    return next((f"it ran unasked until {each.reason}" for each in ended[::-1] if each.is_for(action.call.job)), None)


def _for(queue: WriteQueue, action: Action) -> list[TrustedCommand]:
    if not action.command:
        return []
    found = queue.commands.where(f"owner = ? AND state = 'granted' AND {UNEXPIRED}", _digest(action), time.time())
    return [trusted for trusted in found if trusted.is_for(action.call.job)]


def _digest(action: Action) -> str:
    return hashlib.sha256(json.dumps([action.command, _folder(action)]).encode()).hexdigest()


def _folder(action: Action) -> str:
    """The folder that it runs in. A command that begins by going somewhere is the same wherever the shell was."""
    first = _FIRST_CD.match(action.command)
    return os.path.realpath(os.path.expanduser(first[1])) if first else action.preview.targets[0].real


def _is_a_program(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        if file.read(4).startswith((b"#!", b"\x7fELF")):
            return True
    return bool(SCRIPT_NAME.search(path))
