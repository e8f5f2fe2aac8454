"""The `git_state` capability: a repository's status, diff, log or branches, from a fixed set of commands."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...planner.calls import Arguments
from ...planner.capabilities.record import Locate
from ...policy.authority.scope import credential_refusal, is_within
from ...policy.secrets.redaction import holds_secret
from ..files.git import GitFailed, repository_folders, run_git, unfinished_work, users_config, work_tree
from ..sandbox.protocol import Access, Finding, Passage, Skip, Supplies
from .reader import AgentUse, Reader, as_shell_output

if TYPE_CHECKING:
    from ..evidence.situation import Situation

MAX_COMMITS = 10
MAX_LINES = 60
MAX_DIFFED_FILES = 40
MAX_DIFFED_BYTES = 256 << 10
MAX_DIFF_CHARS = 6_000
MAX_NAMED = 8
# What the agent would have run, which is what the operator's guards are asked about.
_COMMANDS = {"status": "status", "diff": "diff HEAD", "log": f"log -n {MAX_COMMITS}", "branch": "branch -vv"}
# Looking into a submodule's own files would take a second git.
_STATUS = ("status", "--porcelain=v1", "--branch", "-z", "--untracked-files=normal", "--ignore-submodules=dirty")
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-color", "--no-relative", "--submodule=short")
_DIFF_FORM = ("--ignore-submodules=dirty", "--src-prefix=a/", "--dst-prefix=b/", "-U3")
_SECTIONS = (("Staged", ("--cached",)), ("Not staged", ()))
# A hunk can show the middle of a key, without the line that names it.
_KEY_LINES = re.compile(r"(?:^[ \t]*[A-Za-z0-9+/]{60,}={0,2}\r?\n){2}", re.MULTILINE)
_NOT_UTF8 = re.compile("[\udc80-\udcff]")

View = tuple[list[Passage], list[str]]
"""What to show, and notes on what was left out."""


@dataclass
class GitState:
    view: Literal["status", "diff", "log", "branch"]
    path: str = "."
    """A folder of the repository, or the one file that the view is about."""


class ChangedFile(NamedTuple):
    state: str
    """Two letters, as in `git status --short`."""
    name: str
    earlier_name: str | None


def git_state(arguments: Arguments, access: Access) -> Finding:
    path = arguments["path"]
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    if access.scope.refusal(path) or not (top := work_tree(folder, access.scope)):
        raise Skip("not in a repository that the layer may read")
    only = [] if path == folder else [os.path.relpath(path, top)]
    views = {"status": _status, "diff": _diff, "log": _log, "branch": _branches}
    passages, notes = views[arguments["view"]](top, only, access)
    notes += [f"a {work} is in progress, and git's own status tells what is left" for work in unfinished_work(top)]
    readable = [passage for passage in passages if not _NOT_UTF8.search(passage.text)]
    notes += ["left out: text that is not UTF-8"] * (len(readable) < len(passages))
    return Finding(tuple(readable), _NOT_UTF8.sub("?", "; ".join(notes)), indivisible=True)


def _changes(top: str, only: list[str], access: Access) -> tuple[str, list[ChangedFile], list[str]]:
    """The branch's line, the files that policy lets be named, and notes."""
    notes = ["left out: changes inside submodules"] * os.path.exists(f"{top}/.gitmodules")
    try:
        output, is_cut = run_git(top, access, *_STATUS, "--", *(f":(literal){name}" for name in only))
    except GitFailed:
        unfiltered = map(_unfiltered, only) if only else [":(attr:!filter)"]
        output, is_cut = run_git(top, access, *_STATUS, "--", *unfiltered)
        notes.append("left out: files that git passes through a filter")
    if is_cut:
        raise Skip("too many files have changed")
    fields = iter(output.split("\0")[:-1])
    branch = next(fields)
    files = [
        ChangedFile(field[:2], field[3:], next(fields) if {"R", "C"} & set(field[:2]) else None) for field in fields
    ]
    # That a credential file is about to be committed is worth knowing, and its name tells no secret.
    named = [
        file
        for file in files
        if not access.scope.refusal(path := f"{top}/{file.name}".rstrip("/"))
        or (credential_refusal(path) and not access.scope.refusal(os.path.dirname(path)))
    ]
    if hidden := len(files) - len(named):
        notes.append(f"left out: {hidden} outside the readable folders")
    return branch, named, notes


def _unfiltered(name: str) -> str:
    return f":(literal,attr:!filter){name}"


def _status(top: str, only: list[str], access: Access) -> View:
    branch, files, notes = _changes(top, only, access)
    lines = [f"{file.state} {f'{file.earlier_name} -> ' * bool(file.earlier_name)}{file.name}" for file in files]
    if len(lines) > MAX_LINES:
        notes.append(f"the first {MAX_LINES} of {len(lines)} files")
    if not (lines or notes or unfinished_work(top)):
        lines = ["nothing to commit" if only else "nothing to commit, working tree clean"]
    return list(map(Passage, [branch, *lines[:MAX_LINES]])), notes


def _diff(top: str, only: list[str], access: Access) -> View:
    _, files, notes = _changes(top, only, access)
    passages: list[Passage] = []
    left_out: dict[str, None] = {}
    room = min(MAX_DIFF_CHARS, access.max_chars // 3)
    for column, (heading, options) in enumerate(_SECTIONS):
        changed = [file for file in files if file.state[column] not in " ?"]
        allowed = [file for file in changed if _may_be_diffed(file, top, access)][:MAX_DIFFED_FILES]
        patches = _patches(top, [name for file in allowed for name in _names(file)], options, access) if allowed else {}
        given = []
        for name in (name for file in changed for name in _names(file)):
            if (patch := patches.get(name)) and len(patch) <= room and not _tells_a_secret(patch, name):
                given.append(Passage(patch, f"{top}/{name}"))
                room -= len(patch)
            else:
                left_out[name] = None
        passages += [Passage(f"[{heading}]"), *given] if given else []
    if not passages:
        if left_out or notes:
            raise Skip("no change may be shown")
        return [Passage("[No tracked file differs from the last commit]")], []
    if left_out:
        more = f" and {len(left_out) - MAX_NAMED} more" * (len(left_out) > MAX_NAMED)
        notes.append(f"left out, as long or perhaps secret: {', '.join(list(left_out)[:MAX_NAMED])}{more}")
    return passages, notes


def _names(file: ChangedFile) -> list[str]:
    return [file.name, file.earlier_name] if file.earlier_name and "R" in file.state else [file.name]


def _may_be_diffed(file: ChangedFile, top: str, access: Access) -> bool:
    with suppress(OSError):
        if os.lstat(f"{top}/{file.name}").st_size > MAX_DIFFED_BYTES:
            return False
    return not any(access.scope.refusal(f"{top}/{name}") for name in (file.name, file.earlier_name) if name)


def _patches(top: str, names: list[str], options: tuple[str, ...], access: Access) -> dict[str, str]:
    """The patch of each of these files. One that git passes through a filter is not among them."""
    output, is_cut = run_git(top, access, *_DIFF, *_DIFF_FORM, *options, "--", *map(_unfiltered, names))
    parts = re.split(r"^(?=diff --(?:git|cc) )", output, flags=re.MULTILINE)
    headers = {header: name for name in names for header in (f"diff --git a/{name} b/{name}", f"diff --cc {name}")}
    patches: dict[str, str] = {}
    for part in parts[:-1] if is_cut else parts:
        if name := headers.get(part.partition("\n")[0]):
            patches[name] = patches.get(name, "") + part
    return {name: patch.removesuffix("\n") for name, patch in patches.items()}


def _tells_a_secret(patch: str, name: str) -> bool:
    text = re.sub(r"(?m)^[-+ ]", "", patch) + "\n"
    return holds_secret(text, name) or bool(_KEY_LINES.search(text))


def _log(top: str, only: list[str], access: Access) -> View:
    form = ("--format=%h %ai %an%d: %s", "--no-color", "--no-notes", f"--max-count={MAX_COMMITS + 1}")
    commits, _ = run_git(top, access, "log", *form, "--", *(f":(literal){name}" for name in only))
    return _first(commits, MAX_COMMITS, "subjects only")


def _branches(top: str, only: list[str], access: Access) -> View:
    listed = run_git(top, access, "branch", "--list", "-vv", "--no-color", "--no-column", "--sort=-committerdate")[0]
    # Before the first commit the list is empty.
    listed = listed or "* " + run_git(top, access, "branch", "--show-current")[0]
    return _first("\n".join(sorted(listed.splitlines(), key=lambda line: line[0] != "*")), MAX_LINES // 3)


def _first(text: str, count: int, *notes: str) -> View:
    if not (lines := text.strip("\n").split("\n"))[0]:
        raise Skip("git has nothing to show")
    return list(map(Passage, lines[:count])), [*[f"the newest {count}"] * (len(lines) > count), *notes]


def _supply(situation: "Situation", seconds_left: float, arguments: Arguments) -> Supplies:
    if not os.path.isabs(found := shutil.which("git") or ""):
        raise Skip("git is not installed")
    program, scope, config = os.path.realpath(found), situation.scope, users_config(situation.request.home)
    top = work_tree(situation.request.cwd, scope)
    sources = [*scope.roots, *(repository_folders(top, scope) if top else ()), *config.files]
    return Supplies({"git": program, "environment": config.environment}, sources=sources, program=program)


def _command(arguments: Arguments, finding: Finding) -> Arguments:
    place = "" if arguments["path"] == "." else f" -- {shlex.quote(str(arguments['path']))}"
    return {"command": f"git {_COMMANDS[str(arguments['view'])]}{place}"}


def _covers(use: AgentUse) -> Iterator[Arguments]:
    words, folder = [word for word in use.words[1:] if word != "--no-pager"], use.folder
    if words[:1] == ["-C"] and words[1:]:
        folder, words = words[1] if words[1].startswith("~") else os.path.join(folder, words[1]), words[2:]
    if use.program != "git" or not words:
        return
    view = "branch" if words[0] == "rev-parse" and "--abbrev-ref" in words else words[0]
    # The layer's views are of the work tree and the newest commits, not of other revisions or of patches in the log.
    goes_further = any(re.search(r"\.\.\w|[~^]\d*$|^-p$|^--patch|^--all$|^[0-9a-f]{7,40}$", word) for word in words[1:])
    if view in _COMMANDS and not goes_further:
        yield {"view": view, "path": os.path.normpath(folder)}


def _matches(planned: Arguments, actual: Arguments, locate: Locate) -> bool:
    """Whether a planned view answers the agent's. The status names the branch too."""
    one, other = (locate(str(arguments.get("path", "."))) for arguments in (planned, actual))
    views = planned.get("view"), actual.get("view")
    return (views[0] == views[1] or views == ("status", "branch")) and (is_within(one, other) or is_within(other, one))


READERS = [
    Reader(
        name="git_state",
        arguments=GitState,
        function=git_state,
        starting_rung="brief",
        tool="terminal",
        tool_arguments=_command,
        tool_result=as_shell_output,
        searches=True,
        supply=_supply,
        stands_for=("terminal",),
        matches=_matches,
        covers=_covers,
    )
]
