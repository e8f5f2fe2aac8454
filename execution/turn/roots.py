"""Works out the roots of a session."""

import os
from dataclasses import replace
from pathlib import Path

from ...policy.authority.scope import Scope, is_within
from ...policy.settings.config import Settings
from ..host import Host
from ..storage.home import main_home

# Each root costs the worker a kernel rule, and each path a comparison.
MAX_STAND_INS = 500


def build_scope(cwd: str, home: Path, settings: Settings, host: Host) -> Scope:
    user_home = _real("~")
    hermes_home = _real(str(home))
    limits = Scope(
        user_homes=tuple(dict.fromkeys([user_home, _real(host.tilde)])),
        hermes_homes=tuple(dict.fromkeys([hermes_home, str(main_home(Path(hermes_home)))])),
        workspace=os.path.join(hermes_home, "workspace"),
        install_trees=tuple(map(_real, host.install_trees)),
        vault=settings.brain.vault and _real(settings.brain.vault),
    )
    wanted = [cwd, *map(_real, settings.roots)]
    if any(map(limits.is_too_wide, wanted)):
        wanted += [_real(f"{hermes_home}/workspace"), *_visible_parts(user_home)]
    usable = {path for path in wanted if os.path.exists(path) and not limits.is_too_wide(path)}
    roots: list[str] = []
    # With the slash appended, a folder sorts directly before what it holds.
    for path in sorted(usable, key=lambda path: path + "/"):
        if not limits.exclusion(path) and not (roots and is_within(path, roots[-1])):
            roots.append(path)
    return replace(limits, roots=tuple(roots))


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _visible_parts(user_home: str) -> list[str]:
    try:
        with os.scandir(user_home) as entries:
            # The kernel would follow a link, and so grant what it leads to.
            parts = [
                (not entry.is_dir(), entry.path)
                for entry in entries
                if not entry.name.startswith(".") and not entry.is_symlink() and (entry.is_dir() or entry.is_file())
            ]
    except OSError:
        return []
    return [path for _, path in sorted(parts)[:MAX_STAND_INS]]
