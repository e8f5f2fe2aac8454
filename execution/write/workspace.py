"""An approved workspace: which folder it is, which calls it covers, and which paths in it stay guarded."""

import glob
import os
import re
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from ...planner.intent.shell_syntax import parse
from ...policy.authority.commands import reaches_further
from ...policy.authority.scope import is_within
from ...policy.authority.workspace import NEVER_COPIED, folder_refusal, guarded_pattern
from .. import processes
from ..authority.state import is_paused
from ..installed.host import install_trees
from ..receipts.entry import new_receipt_id
from ..storage.home import data_folder, main_home, make_private
from . import entries
from .confinement import command as confinement
from .confinement.copies import entry_path, read_list, walk
from .queue import WriteQueue
from .records import Action, OnlyOnce, WorkspaceApproval
from .undo.journal import Journal
from .undo.pruning import make_room
from .undo.versions import CannotSave

MAX_FILES = 200_000
_MAX_MATCHES = _MAX_LISTED = 2_000
_RUN_BY_GIT = r"^(core\.(hookspath|fsmonitor)|include\.path)$"


def folder_for(home: Path, directory: str, action: Action) -> str:
    """The conversation's directory. A chat usually starts in a home folder: then the repository that the call is in."""
    directory = os.path.realpath(directory)
    if not (action.preview.targets and _refusal(home, directory)):
        return directory
    target = Path(action.preview.targets[0].real)
    if (commands := parse(action.command).commands) and commands[0][:1] == ["cd"]:
        target = Path(os.path.realpath(target / os.path.expanduser(commands[0][-1].replace("\0", ""))))
    project = next((str(folder) for folder in (target, *target.parents) if os.path.exists(folder / ".git")), None)
    return project if project and not _refusal(home, project) else directory


def obstacle(queue: WriteQueue, action: Action) -> str | None:
    """Why the action's workspace cannot be approved, as far as is known before its files are counted."""
    if action.call.job:
        return "a scheduled job's run does not wait for approval"
    if not action.workspace:
        return "its files cannot be inspected from here"
    if not os.path.isdir(action.workspace) or os.path.realpath(action.workspace) != action.workspace:
        return f"{action.workspace} is no longer a folder"
    if refusal := _refusal(queue.home, action.workspace):
        return f"{action.workspace} cannot be a workspace, since {refusal}"
    return "the layer is paused" if is_paused(queue.folder) else None


def approve(queue: WriteQueue, action: Action, person: str) -> WorkspaceApproval:
    """Approves the action's workspace. It raises `OnlyOnce` unless the undo store has room for the folder."""
    if cause := obstacle(queue, action):
        raise OnlyOnce(f"the workspace was not approved: {cause}")
    id, folder, journal = new_receipt_id(), action.workspace or "", Journal(queue)
    try:
        make_room(journal, _survey(journal, id, folder))
    except (CannotSave, OSError) as error:
        raise OnlyOnce(f"the workspace was not approved, since {folder} cannot be saved for `undo`: {error}") from error
    approval = WorkspaceApproval(
        id=id,
        action=action.id,
        conversation=action.owner,
        order=action.call.order,
        asked=entries.excerpt(action.call.asked, 2_000),
        turn=action.call.origin_turn,
        folder=folder,
        temporary=os.path.realpath(tempfile.mkdtemp(prefix="hermes-planner-workspace-")),
        decided_by=person,
        created=time.time(),
        expires=time.time() + action.lifetime_s,
    )
    queue.grant(approval)
    return approval


def covering(queue: WriteQueue, action: Action) -> WorkspaceApproval | None:
    """The approval that lets this call run, if one does."""
    approvals = _in_force(queue, action)
    if not approvals or action.preview.refusal or action.preview.needs_a_person or is_paused(queue.folder):
        return None
    return next((approval for approval in approvals if covers(approval.folder, action)), None)


def approval_for(queue: WriteQueue, action: Action) -> WorkspaceApproval | None:
    """The approved workspace that the action belongs to, whether or not it covers the action."""
    return next(iter(_in_force(queue, action)), None)


def _in_force(queue: WriteQueue, action: Action) -> list[WorkspaceApproval]:
    """The approvals for the action's order, or for its turn of a conversation."""
    call, now = action.call, time.time()
    if call.actor == "background review" or queue.rungs.of(call.tool).rung == "propose":
        return []
    active = queue.active_approvals(call.conversation)
    return [each for each in active if each.expires > now and (call.order or each.turn == call.origin_turn != "")]


def covers(folder: str, action: Action) -> bool:
    call, targets = action.call, action.preview.targets
    if action.command:  # Wherever it starts, the kernel keeps its changes inside.
        is_further = reaches_further(action.command, partial(expand, targets[0].real))
        return not (confinement.obstacle() or call.arguments.get("pty") or is_further)
    paths = {path for target in targets for path in (entry_path(target.path), os.path.realpath(target.path))}
    if not paths or not all(is_within(path, folder) for path in paths):
        return False
    is_guarded = re.compile(f"{pattern_for(folder)}|{NEVER_COPIED.removeprefix('(?s)')}").search
    has_second_name = any(os.path.isfile(path) and os.stat(path).st_nlink > 1 for path in paths)
    return action.is_edit and not (has_second_name or any(is_guarded(p[len(folder) + 1 :]) for p in paths))


def guarded_paths(journal: Journal, approval: WorkspaceApproval, pattern: str) -> list[str]:
    """The outermost guarded paths that exist: those that were found at the approval, and new ones near the top."""
    folder, listed = approval.folder, journal.entries / f"{approval.id}.guarded"
    if not listed.exists():
        _survey(journal, approval.id, folder)
    paths = read_list(str(listed))
    for near in (folder, f"{folder}/.git"):
        with suppress(OSError), os.scandir(near) as entries:
            paths += _guarded(folder, pattern, (entry.path for entry in islice(entries, _MAX_LISTED)))
    in_place = (path for path in set(paths) if os.path.realpath(parent := os.path.dirname(path)) == parent)
    return sorted(filter(os.path.lexists, in_place))


def pattern_for(folder: str) -> str:
    return guarded_pattern(folder, _run_from(folder))


def _survey(journal: Journal, approval: str, folder: str) -> int:
    """Walks through a workspace once, to note its guarded paths and give the size of its files."""
    size = 0

    def paths() -> Iterator[str]:
        nonlocal size
        for count, (path, status) in enumerate(walk(folder)):
            if count >= MAX_FILES:
                raise CannotSave(f"it holds more than {MAX_FILES:,} files")
            size += status.st_size * stat.S_ISREG(status.st_mode)
            yield path

    guarded = set(_guarded(folder, pattern_for(folder), paths()))
    outermost = (os.fsencode(path) + b"\0" for path in guarded if os.path.dirname(path) not in guarded)
    make_private(journal.folder)
    (make_private(journal.entries) / f"{approval}.guarded").write_bytes(b"".join(outermost))
    return size


def _guarded(folder: str, pattern: str, paths: Iterable[str]) -> Iterator[str]:
    """The guarded ones among the paths. Of `.git` only the name is guarded, since git has to write in it."""
    is_guarded = re.compile(pattern).search
    named = (path for path in paths if is_guarded(path[len(folder) + 1 :]))
    return (path for path in named if not (path.endswith("/.git") and os.path.isdir(path)))


def temporary_folder(approval: WorkspaceApproval) -> str:
    os.makedirs(approval.temporary, 0o700, exist_ok=True)  # A restart may have emptied /tmp.
    if os.lstat(approval.temporary).st_uid != os.geteuid() or os.path.islink(approval.temporary):
        raise CannotSave(f"{approval.temporary} is no longer the workspace's own folder")
    return approval.temporary


def expand(cwd: str, word: str) -> Iterator[str]:
    """The paths that the shell may take a word of a command for."""
    path = os.path.expanduser(word.replace("${HOME}", "~").replace("$HOME", "~"))
    is_pattern = glob.has_magic(path)
    # `*` stands for whatever is there and names no file. The supervisor keeps credentials among them unread.
    if is_pattern and not os.path.basename(path).strip("*"):
        path, is_pattern = os.path.dirname(path), glob.has_magic(os.path.dirname(path))
    for match in islice(glob.iglob(path, root_dir=cwd), _MAX_MATCHES) if is_pattern else [path]:
        # A word such as `process.env` is a pattern or code, unless there is such a file.
        if os.path.lexists(found := os.path.join(cwd, match)) or "/" in match or match.startswith(".env"):
            yield from (found, os.path.realpath(found))


def _refusal(home: Path, folder: str) -> str | None:
    homes = {os.path.realpath(path) for path in (Path.home(), "/root", home / "home")}
    own_workspace, temporary = os.path.realpath(home / "workspace"), os.path.realpath(tempfile.gettempdir())
    return folder_refusal(folder, protected_folders(home), homes, own_workspace, temporary)


def _run_from(folder: str) -> list[str]:
    """Where programs are started from: PATH, and wherever git's settings and the links among its hooks lead."""
    paths = [*os.get_exec_path(), f"{folder}/.git/hooks", *glob.glob(f"{glob.escape(folder)}/.git/hooks/*")]
    if shutil.which("git") and os.path.isfile(config := f"{folder}/.git/config"):
        with suppress(PermissionError):  # Git could not read it either.
            for key, _, value in (entry.partition("\n") for entry in _run_by_git(Path(config).read_bytes())):
                paths.append(os.path.join(folder, ".git" if key == "include.path" else "", value))
    return [os.path.realpath(path) for path in paths if os.path.isabs(path)]


@lru_cache(maxsize=16)
def _run_by_git(config: bytes) -> list[str]:
    found = processes.run(["git", "config", "-zf", "-", "--get-regexp", _RUN_BY_GIT], input=config, cwd="/")
    if found.status < 0:  # An empty answer would be remembered.
        raise OSError("git was killed while it read the repository's settings")
    return os.fsdecode(found.stdout).split("\0")


def protected_folders(home: Path) -> tuple[str, ...]:
    """The folders through which a write could change what Hermes or the gate does."""
    ours = (data_folder(home), Path(__file__).parents[2])
    folders = (home, main_home(home), os.path.expanduser("~/.hermes"), *ours, sys.prefix, *install_trees())
    return tuple(dict.fromkeys(os.path.realpath(str(folder)) for folder in folders))
