"""Works out what taking actions back would do to each file, and does it."""

import errno
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .journal import JournalEntry
from .versions import Version, VersionStore, sync, version_at

# Tools write these again whenever they run, so a later change is nobody's work.
_CACHE = re.compile(r"/(?:__pycache__|\.(?:pytest|mypy|ruff)_cache)(?:/|$)|/\.coverage$|/\.git/COMMIT_EDITMSG$")
# A later commit may need one of these, and one that nothing needs does no harm.
_GIT_OBJECT = re.compile(r"/\.git/(?:modules/.+/)?objects/")


class Restoration(NamedTuple):
    path: str
    now: Version | None
    wanted: Version | None
    is_changed_since: bool = False
    """Whether it would overwrite something that the actions did not write."""

    @property
    def is_incidental(self) -> bool:
        """Whether it is of no interest to the person who reads the diff."""
        return "/.git/" in self.path or bool(_CACHE.search(self.path))


def restorations(steps: Iterable[JournalEntry], store: VersionStore) -> list[Restoration]:
    """For the steps that have ended. A file that already is as it was needs none, so an undo can be run again."""
    first: dict[str, Version | None] = {}
    last: dict[str, Version | None] = {}
    changed_between = set()
    for step in sorted(steps, key=lambda step: step.began):
        for path in step.paths:
            if path in last and last[path] != step.before.get(path) and not path.endswith("/.git/index"):
                changed_between.add(path)
            first.setdefault(path, step.before.get(path))
            last[path] = (step.after or {}).get(path)
    found: dict[str, Restoration] = {}
    for path, wanted in sorted(first.items()):
        parent = os.path.dirname(path)
        is_elsewhere = os.path.realpath(parent) != parent
        now = None if is_elsewhere else version_at(path)
        if now == wanted or (wanted is None and _GIT_OBJECT.search(path)):
            continue
        # A folder that gave way to a file or a link has to come back before what was in it can.
        is_blocked = found[parent].is_changed_since if parent in found else is_elsewhere or not os.path.isdir(parent)
        is_changed = path in changed_between or (now != last[path] and not _is_only_refreshed(path, last[path], store))
        if now and now.kind == "folder" and wanted and wanted.kind != "folder":
            is_changed |= any(str(inside) not in first for inside in Path(path).rglob("*"))
        if not (_CACHE.search(path) and (is_changed or is_blocked)):
            found[path] = Restoration(path, now, wanted, is_changed or (is_blocked and wanted is not None))
    # Half of a repository's state would be worse than none.
    moved_on = {path.partition("/.git/")[0] for path in found if "/.git/" in path and found[path].is_changed_since}
    for path in (path for path in found if "/.git/" in path and path.partition("/.git/")[0] in moved_on):
        found[path] = found[path]._replace(is_changed_since=True)
    return list(found.values())


def restore(files: Sequence[Restoration], store: VersionStore) -> None:
    """Each file is replaced at one stroke. A new folder stays if something else has been put in it."""
    files = sorted(files, key=lambda file: file.path)
    for path, now, wanted, _ in reversed(files):
        if now and now.kind != "folder" and (not wanted or wanted.kind == "folder"):
            os.unlink(path)
        elif now and now.kind == "folder" and (not wanted or wanted.kind != "folder"):
            try:
                os.rmdir(path)
            except OSError as error:
                if error.errno != errno.ENOTEMPTY:
                    raise
    for path, _, wanted, _ in files:
        if wanted and wanted.kind == "folder":
            os.makedirs(path, exist_ok=True)
        elif wanted:
            _put_back(path, wanted, store)
    for path, _, wanted, _ in reversed(files):
        if wanted and wanted.kind == "folder":
            _set_access(path, wanted)


def _put_back(path: str, wanted: Version, store: VersionStore) -> None:
    draft = Path(path).with_name(".hermes-planner-undo")
    draft.unlink(missing_ok=True)
    try:
        if wanted.kind == "link":
            draft.symlink_to(wanted.content)
        else:
            draft.touch(0o600, exist_ok=False)
            shutil.copyfile(store.content(wanted), draft)
            sync(draft)
        _set_access(str(draft), wanted)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _set_access(path: str, wanted: Version) -> None:
    with suppress(PermissionError):
        os.lchown(path, wanted.owner, wanted.group)
    if wanted.kind != "link":
        os.chmod(path, wanted.mode)


def _is_only_refreshed(path: str, left: Version | None, store: VersionStore) -> bool:
    """Even `git status` rewrites git's index. It counts as changed only if something else is staged."""
    if not (path.endswith("/.git/index") and left and store.content(left).exists() and shutil.which("git")):
        return False
    command = ["git", f"--git-dir={os.path.dirname(path)}", "-c", "core.fsmonitor=false", "ls-files", "--stage"]
    then, now = (
        subprocess.run(command, env=os.environ | {"GIT_INDEX_FILE": index}, capture_output=True)
        for index in (str(store.content(left)), path)
    )
    return then.returncode == now.returncode == 0 and then.stdout == now.stdout
