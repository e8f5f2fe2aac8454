"""Prepares a confined command: what Hermes's shell is given in its place, and the log of what came of it."""

import marshal
import os
import shlex
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from ....policy.authority.commands import SECRET_VARIABLE, unreadable_pattern
from ... import processes
from ...sandbox.confine import available_confinement
from . import CommandLimits, seccomp_filter
from .copies import read_list

_START = "import sys; sys.path.append(sys.argv[1]); from confinement import launcher; launcher.{}(sys.argv[2])"
# Hermes's shell sources this, so that a `cd` in the command lasts.
_SOURCED = """{launch}
__planner_status=$?
{{ IFS= read -r __planner_cwd < {cwd} && builtin cd -- "$__planner_cwd"; }} 2>/dev/null
return $__planner_status
"""


def obstacle() -> str | None:
    """Why no command can be confined on this machine, if none can."""
    if sys.maxsize < 2**32:
        return "commands are confined only on 64-bit systems"
    return available_confinement().problem or (None if shutil.which("bash") else "bash is not installed")


@cache
def can_mount() -> bool:
    return processes.run(_launcher("try_a_mount", str(Path(__file__).parent))).status == 0


@contextmanager
def confined(
    command: str, private: Path, temporary: str | None = None, workspace: str | None = None, **writing: object
) -> Iterator[tuple[str, Path]]:
    """Gives the text for Hermes's `terminal` tool, and the path of the log. The command cannot read `private`.

    Without a `workspace` it only reads. With one, `writing` has the other `CommandLimits` on what it changes there.
    """
    with tempfile.TemporaryDirectory(prefix="hermes-planner-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "tmp").mkdir()
        temporary = temporary or str(folder / "tmp")
        limits = CommandLimits(
            command=command,
            shell=shutil.which("bash") or "/bin/bash",
            owner=os.getpid(),
            temporary=temporary,
            workspace=workspace,
            unreadable=unreadable_pattern(os.path.realpath(private), [workspace, temporary] if workspace else []),
            secret_variable=SECRET_VARIABLE,
            seccomp_filter=seccomp_filter.compiled(),
            call_names=seccomp_filter.call_names(),
            **writing,
        )
        (folder / "limits").write_bytes(marshal.dumps(vars(limits)))
        script = _SOURCED.format(launch=shlex.join(_launcher("main", str(folder))), cwd=shlex.quote(f"{folder}/cwd"))
        (folder / "confined").write_bytes(os.fsencode(script))
        yield f". {shlex.quote(f'{folder}/confined')}", folder / "log"


def read_log(path: Path) -> dict[str, list[str]]:
    """What the launcher noted, by kind."""
    noted = defaultdict(list)
    for kind, _, text in (line.partition(" ") for line in read_list(str(path))):
        noted[kind].append(text)
    return noted


def _launcher(function: str, argument: str) -> list[str]:
    return [sys.executable, "-I", "-S", "-c", _START.format(function), str(Path(__file__).parents[1]), argument]
