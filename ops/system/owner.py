"""`docker exec` starts as root. A file that root leaves in Hermes's home would lock the layer out."""

import os
import pwd
from pathlib import Path


def act_as_owner(home: Path) -> None:
    """If this is root and the home is another user's, become that user for good."""
    if os.geteuid() != 0:
        return
    status = next(folder for folder in (home, *home.parents) if folder.exists()).stat()
    if status.st_uid == 0:
        return
    try:
        account = pwd.getpwuid(status.st_uid)
        name, group, user_home = account.pw_name, account.pw_gid, account.pw_dir
        groups = os.getgrouplist(name, group)
    except KeyError:
        # A volume from the host can belong to a uid that has no account here.
        name, group, groups = str(status.st_uid), status.st_gid, []
        user_home = str(home.parent if home.name == ".hermes" else home)
    os.setgroups(groups)
    os.setgid(group)
    os.setuid(status.st_uid)
    os.environ.update(HERMES_HOME=str(home), HOME=user_home, USER=name, LOGNAME=name)
