"""One line in the user's crontab for each Hermes home. Every other line is kept byte for byte."""

import hashlib
import os
import re
import shlex
import subprocess
from pathlib import Path

from ...planner.errors import PlannerError
from .state import PERIOD_MINUTES


def install(home: Path, command: list[str]) -> None:
    line = f"*/{PERIOD_MINUTES} * * * * HERMES_HOME={_quote(str(home))} {' '.join(map(_quote, command))} {_mark(home)}"
    _replace(home, [line.encode()])


def remove(home: Path) -> bool:
    return _replace(home, [])


def _mark(home: Path) -> str:
    return f"# hermes-planner {hashlib.sha256(os.fsencode(home)).hexdigest()[:12]}"


def _quote(word: str) -> str:
    """Crons disagree about `%` and backslashes, and none takes a line break, so printf spells those out."""
    if word.isprintable() and not re.search(r"[%\\]", word):
        return shlex.quote(word)
    spelled = re.sub(rb"[^\w/. ]", lambda odd: b"\\%03o" % odd[0][0], os.fsencode(word)).decode()
    return f"\"$(printf '{spelled}')\""


def _replace(home: Path, ours: list[bytes]) -> bool:
    """Whether anything changed."""
    listing = _crontab("-l")
    # After any other failure, writing would wipe out entries that we could not see.
    if listing.returncode and not re.search(rb"no crontab for|can't open .*No such file", listing.stderr):
        raise _failure("read", listing)
    before = listing.stdout.removesuffix(b"\n").split(b"\n") if listing.stdout else []
    mark = _mark(home).encode()
    place = next((index for index, line in enumerate(before) if mark in line), len(before))
    after = [*before[:place], *ours, *(line for line in before[place:] if mark not in line)]
    if after != before and (written := _crontab("-", b"".join(line + b"\n" for line in after))).returncode:
        raise _failure("write", written)
    return after != before


def _crontab(argument: str, text: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["crontab", argument], input=text, capture_output=True, env={**os.environ, "LC_ALL": "C"})


def _failure(verb: str, result: subprocess.CompletedProcess[bytes]) -> PlannerError:
    said = result.stderr.decode(errors="replace").strip()
    return PlannerError(f"cannot {verb} the crontab, which is unchanged: {said}; check that `crontab -e` works")
