"""Finds a repository and what git needs to read for it, and runs git in the confined worker."""

import os
import re
import select
import shutil
import time
from contextlib import suppress

from ...policy.authority.scope import Scope
from ..sandbox.protocol import Access, Skip
from .text import read_text

MAX_OUTPUT_BYTES = 512 << 10
MAX_CONFIG_FILES = 20
# The kernel keeps git from starting any program. With these it does not try, and it stays inside the memory limit.
_SETTINGS = (
    "core.fsmonitor=false", "core.hooksPath=/dev/null", "core.quotePath=false", "core.preloadIndex=false",
    "core.packedGitWindowSize=16m", "core.packedGitLimit=128m", "index.threads=1", "color.ui=never",
    "log.showSignature=false", "status.submoduleSummary=false", "diff.autoRefreshIndex=false",
)  # fmt: skip
_UNFINISHED = {
    "MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase or `git am`", "BISECT_LOG": "bisect",
    "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert", "sequencer": "series of picks or reverts",
}  # fmt: skip
_NAMES_A_FILE = re.compile(
    r'^\s*(?:path|excludesfile|attributesfile)\s*=\s*"?([^"\n#;]+)', re.IGNORECASE | re.MULTILINE
)


class GitFailed(Skip):
    """Git failed or warned. What it printed may then be wrong."""


def git_program() -> str | None:
    found = shutil.which("git")
    return os.path.realpath(found) if found and os.path.isabs(found) else None


def work_tree(folder: str, scope: Scope) -> str | None:
    """The top of the repository that holds a folder. One that holds a whole home does not count."""
    while not scope.is_too_wide(folder) and not scope.exclusion(folder):
        if os.path.lexists(f"{folder}/.git"):
            return folder
        folder = os.path.dirname(folder)
    return None


def own_folder(top: str) -> str:
    """Where git keeps a work tree's state. In a linked work tree and a submodule, `.git` is a file that names it."""
    with suppress(Skip, ValueError):
        named = read_text(f"{top}/.git", 4096).content.removeprefix("gitdir:").strip()
        return os.path.realpath(os.path.join(top, named))
    return f"{top}/.git"


def unfinished_work(top: str) -> list[str]:
    """Names a merge, rebase or the like that is in progress, which git's short status does not tell."""
    folder = own_folder(top)
    return list(dict.fromkeys(work for name, work in _UNFINISHED.items() if os.path.lexists(f"{folder}/{name}")))


def repository_folders(top: str, scope: Scope) -> list[str]:
    """The folders that git must read. A linked work tree and a submodule keep their history elsewhere."""
    folders = [top]
    if (own := own_folder(top)) != f"{top}/.git":
        shared = own.partition("/worktrees/")[0]
        owner = shared.partition("/.git/")[0].removesuffix("/.git")
        if os.path.isfile(f"{shared}/HEAD") and not scope.exclusion(owner) and not scope.is_too_wide(owner):
            folders.append(shared)
    return folders


def users_environment(home: str) -> dict[str, str]:
    """The variables that tell git where the user's own config is."""
    names = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
    return {"HOME": home, **{name: os.environ[name] for name in names if name in os.environ}}


def users_config(home: str) -> list[str]:
    """The user's and the system's config files, and those that they name. They say what is ignored and trusted."""
    given = users_environment(home)
    folder = f"{given.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git"
    files = [given.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"), given.get("GIT_CONFIG_GLOBAL", f"{home}/.gitconfig")]
    files += ["/etc/gitattributes", *(f"{folder}/{name}" for name in ("config", "ignore", "attributes"))]
    for file in files:
        with suppress(Skip, ValueError):
            for name in _NAMES_A_FILE.findall(read_text(os.path.realpath(file), 1 << 20).content):
                if len(files) < MAX_CONFIG_FILES:
                    files.append(os.path.join(os.path.dirname(file), re.sub("^~(?=/)", lambda _: home, name.strip())))
    return list(filter(os.path.isfile, files))


def run_git(top: str, access: Access, *arguments: str) -> tuple[str, bool]:
    """Runs git, and returns its output and whether that was cut.

    Raises `Skip` if it takes too long. Git then ends with the worker.
    """
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    command = ["git", "--no-pager", "--no-optional-locks", "-C", top, *settings, *arguments]
    fixed = {"GIT_WORK_TREE": top, "GIT_CEILING_DIRECTORIES": os.path.dirname(top), "LC_ALL": "C"}
    (output, output_end), (complaints, complaints_end) = os.pipe(), os.pipe()
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_DUP2, output_end, 1),
        (os.POSIX_SPAWN_DUP2, complaints_end, 2),
    ]
    try:
        try:
            pid = os.posix_spawn(
                access.facts["git"], command, access.facts["environment"] | fixed, file_actions=streams
            )
        except OSError as error:
            raise Skip(f"git could not be started: {error.strerror}") from None
        finally:
            os.close(output_end)
            os.close(complaints_end)
        printed = _collect([output, complaints], access.stop_at)
    finally:
        os.close(output)
        os.close(complaints)
    is_cut = len(printed[output]) > MAX_OUTPUT_BYTES
    if (not is_cut and os.waitpid(pid, 0)[1]) or printed[complaints]:
        raise GitFailed("git failed or warned, so the agent's own git must tell why")
    return printed[output].decode(errors="surrogateescape"), is_cut


def _collect(pipes: list[int], stop_at: float) -> dict[int, bytes]:
    printed = dict.fromkeys(pipes, b"")
    while pipes and max(map(len, printed.values())) <= MAX_OUTPUT_BYTES:
        if not (ready := select.select(pipes, [], [], max(stop_at - time.monotonic(), 0))[0]):
            raise Skip("git did not finish in the time allowed")
        for pipe in ready:
            chunk = os.read(pipe, 1 << 16)
            printed[pipe] += chunk
            pipes = [other for other in pipes if chunk or other != pipe]
    return printed
