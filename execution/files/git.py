"""Finds a repository and what git needs to read for it, and runs git in the confined worker."""

import os
import re
import select
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import IO, NamedTuple

from ...policy.authority.scope import Scope
from ..sandbox.protocol import Access, Skip
from .text import bytes_as_text, read_text

MAX_OUTPUT_BYTES = 512 << 10
MAX_CONFIG_FILES = 100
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
_NAMES_A_FILE = re.compile(r'^\s*(path|excludesfile|attributesfile)\s*=\s*"?([^"\n#;\0]+)', re.I | re.M)
_CONFIG_VARIABLES = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


class GitFailed(Skip):
    """Git failed or warned. What it printed may then be wrong."""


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


class UsersConfig(NamedTuple):
    environment: dict[str, str]
    """The variables that tell git where it is."""
    files: list[str]
    """The system's and the user's config files, and those that they name."""
    ignore_file: str


def users_config(home: str) -> UsersConfig:
    """Finds the config that holds in every repository, which says what is ignored and trusted."""
    given = {"HOME": home, **{name: os.environ[name] for name in _CONFIG_VARIABLES if name in os.environ}}
    folder = f"{given.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git"
    system, own = given.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"), given.get("GIT_CONFIG_GLOBAL", f"{home}/.gitconfig")
    configs = [system, f"{folder}/config", own]
    named = list(islice((one for config in configs for one in _named_files(config, home)), MAX_CONFIG_FILES))
    files = [*configs, f"{folder}/ignore", "/etc/gitattributes", f"{folder}/attributes", *(file for _, file in named)]
    ignore_file = dict(named).get("excludesfile", f"{folder}/ignore")
    return UsersConfig(given, list(filter(os.path.isfile, files)), ignore_file)


def _named_files(config: str, home: str) -> Iterator[tuple[str, str]]:
    """The files that a config and its includes name, in git's order, each with its key if that holds everywhere."""
    for section in re.split(r"\n(?=[ \t]*\[)", bytes_as_text(os.path.realpath(config))):
        is_conditional = section.lstrip().lower().startswith("[includeif")
        for key, name in _NAMES_A_FILE.findall(section):
            spelled = re.sub("^~(?=/)", lambda _: home, os.fsdecode(name.encode("latin-1").strip()))
            yield key.lower(), (file := os.path.join(os.path.dirname(config), spelled))
            if key.lower() == "path":
                yield from (("" if is_conditional else key, inner) for key, inner in _named_files(file, home))


def run_git(top: str, access: Access, *arguments: str) -> tuple[str, bool]:
    """Runs git, and returns its output and whether that was cut.

    Raises `Skip` if it takes too long. Git then ends with the worker, which may send no signal.
    """
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    command = [access.facts["git"], "--no-pager", "--no-optional-locks", "-C", top, *settings, *arguments]
    fixed = {"GIT_WORK_TREE": top, "GIT_CEILING_DIRECTORIES": os.path.dirname(top), "LC_ALL": "C"}
    try:
        # No descriptor of a worker's is inheritable, and confinement allows no quick way to close them all.
        git = Popen(command, 0, None, DEVNULL, PIPE, PIPE, env=access.facts["environment"] | fixed, close_fds=False)
        assert git.stdout and git.stderr
        with git.stdout, git.stderr:
            output, complaints = _collect([git.stdout, git.stderr], access.stop_at)
        is_cut = len(output) > MAX_OUTPUT_BYTES
        # A git that was cut off ends when it next writes to its closed pipe.
        git.wait(access.stop_at - time.monotonic() if is_cut or complaints else None)
    except (TimeoutError, TimeoutExpired):
        raise Skip("git did not finish in the time allowed") from None
    except OSError as error:
        raise Skip(f"git could not be started: {error.strerror}") from None
    if complaints or (git.returncode and not is_cut):
        raise GitFailed("git failed or warned, so the agent's own git must tell why")
    return output.decode(errors="surrogateescape"), is_cut


def _collect(pipes: list[IO[bytes]], stop_at: float) -> list[bytes]:
    """Reads the pipes to their ends, or until one has given too much."""
    printed = dict.fromkeys(pipes, b"")
    while pipes and max(map(len, printed.values())) <= MAX_OUTPUT_BYTES:
        if not (ready := select.select(pipes, [], [], max(stop_at - time.monotonic(), 0))[0]):
            raise TimeoutError
        for pipe in ready:
            printed[pipe] += (chunk := pipe.read(1 << 16))
            pipes = [other for other in pipes if chunk or other is not pipe]
    return list(printed.values())
