"""Keeps root out of another user's Hermes home, where a file that root left would lock the layer out."""

import os
import pwd
import shlex
import sys
from pathlib import Path

from ...execution.launch import own_command
from ...planner.errors import Refusal


def require_owner(home: Path) -> None:
    """Refuses root, as which `docker exec` starts, and gives the command to run instead."""
    if os.geteuid() != 0:
        return
    status = next(folder for folder in (home, *home.parents) if folder.exists()).stat()
    if status.st_uid == 0:
        return
    try:
        account = pwd.getpwuid(status.st_uid)
        group, groups, user_home = account.pw_gid, "--init-groups", account.pw_dir
    except KeyError:  # A volume from the host can belong to a uid that has no account here.
        group, groups, user_home = status.st_gid, "--clear-groups", str(home.parent if home.name == ".hermes" else home)
    as_owner = ["setpriv", f"--reuid={status.st_uid}", f"--regid={group}", groups]
    arguments = sys.argv[sys.argv.index("planner") + 1 :] if "hermes_cli.main" in sys.modules else sys.argv[1:]
    command = [*as_owner, "env", f"HOME={user_home}", f"HERMES_HOME={home}", *own_command(), *arguments]
    raise Refusal(f"{home} is not root's, and root's files in it would lock Hermes out; run: {shlex.join(command)}")
