"""Has `reap --apply` run regularly: by one marked line in the user's crontab, or by Hermes where there is no cron."""

import hashlib
import os
import re
import shlex
import shutil
import time
from pathlib import Path

from ...execution.installed import script_jobs
from ...execution.installed.hermes_command import lasting_command
from ...execution.processes import run
from ...execution.storage.state_files import save_record
from ...planner.errors import PlannerError
from .health import PERIOD_MINUTES, Schedule, schedule_file
from .processes import ProcessTable

JOB = "planner-reap"


def install(home: Path, arguments: list[str]) -> tuple[str, str]:
    """Schedules the reaper. Gives what runs it, and a note for the operator if there is one."""
    command = [*lasting_command(home), "reap", "--apply", *arguments]
    if shutil.which("crontab"):
        words = " ".join(map(_quote, command))
        _set_line(home, f"*/{PERIOD_MINUTES} * * * * HERMES_HOME={_quote(str(home))} {words}")
        script_jobs.uninstall(home, JOB)
        has_daemon = any(process.name in ("cron", "crond") for process in ProcessTable().by_pid.values())
        by, note = "cron", "" if has_daemon else "No cron daemon is seen running; start it."
    else:
        try:
            script_jobs.install(home, JOB, command, f"every {PERIOD_MINUTES}m")
        except PlannerError as error:
            raise PlannerError(f"there is no `crontab`, and {error}") from error
        by, note = "Hermes's cron", f"The job is named {JOB}, and fires only while the gateway runs."
    save_record(schedule_file(home), Schedule(time.time(), by, arguments))
    return by, note


def remove(home: Path) -> bool:
    """Removes the schedule, and says whether there was one."""
    removed = [bool(shutil.which("crontab")) and _set_line(home, None), script_jobs.uninstall(home, JOB)]
    schedule_file(home).unlink(missing_ok=True)
    return any(removed)


def _quote(word: str) -> str:
    """Quotes a word for a crontab. Crons disagree about `%`, backslashes and line breaks, so printf spells those."""
    if word.isprintable() and not re.search(r"[%\\]", word):
        return shlex.quote(word)
    spelled = re.sub(rb"[^\w/. ]", lambda odd: b"\\%03o" % odd[0][0], os.fsencode(word)).decode()
    return f"\"$(printf '{spelled}')\""


def _set_line(home: Path, ours: str | None) -> bool:
    """Replaces or removes this home's line, and keeps every other byte for byte. Whether anything changed."""
    mark = f"# hermes-planner {hashlib.sha256(os.fsencode(home)).hexdigest()[:12]}".encode()
    listing = _crontab("read", "-l")
    before = listing.removesuffix(b"\n").split(b"\n") if listing else []
    place = next((index for index, line in enumerate(before) if mark in line), len(before))
    added = [ours.encode() + b" " + mark] if ours else []
    after = [*before[:place], *added, *(line for line in before[place:] if mark not in line)]
    if after != before:
        _crontab("write", "-", b"".join(line + b"\n" for line in after))
    return after != before


def _crontab(verb: str, argument: str, text: bytes = b"") -> bytes:
    done = run(["crontab", argument], input=text, env=os.environ | {"LC_ALL": "C"})
    # After any other failure to read, writing would wipe out entries that we could not see.
    if done.status and not (verb == "read" and re.search(rb"no crontab for|can't open .*No such file", done.stderr)):
        said = done.stderr.decode(errors="replace").strip()
        raise PlannerError(f"cannot {verb} the crontab, which is unchanged: {said}; check that `crontab -e` works")
    return done.stdout
