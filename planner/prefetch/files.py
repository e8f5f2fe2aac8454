"""Rules for the files that a request names, points back to, or leads to in another way."""

import re
from fnmatch import fnmatchcase
from itertools import islice

from ..draft import NAMED, Draft, rule
from ..evidence import Entry
from ..intent import roles
from ..language.clause import Clause, Lines, Name
from ..language.filters import MAX_GLOBS
from ..language.line_ranges import lines_wanted
from ..language.quoting import frames
from .workspace import DOCUMENTS, Workspace, extension, has_text, stem_words

# The evidence leaves such files out, so their absence from it says nothing.
_MAY_BE_PRIVATE = re.compile(
    r"(?:^|/)\.|^[~/]|secret|credential|token|auth|account|\.(?:env|pem|key|tfvars|conf)\b", re.IGNORECASE
)
LINES_BEFORE = 20
WINDOW_LINES = 60
MAX_WINDOW_LINES = 2_000
MAX_FRAMES = 3
MAX_CHANGED = 3
MAX_FOLDER_FILES = 8
MAX_FOLDER_BYTES = 7_000
MAX_ERRAND_CHARS = 80
MAX_TREE_ENTRIES = 60
_INSTALLED = ("site-packages/", "dist-packages/", "node_modules/", "/lib/python")


@rule(NAMED, "named in the request")
def named_files(clause: Clause, draft: Draft) -> None:
    for name in {(name.text, lines_wanted(clause, name)): name for name in roles.inputs(clause)}.values():
        if roles.is_sought(name, clause):
            continue
        paths = _paths(name, clause, draft)
        draft.work.files += paths
        draft.work.on_files = True
        draft.work.tasks += [draft.written[path] for path in paths if path in draft.written and clause.orders("send")]
        for path in paths if roles.needs_the_text(name, clause) else ():
            if not name.described:
                _read_for(clause, draft, path, lines_wanted(clause, name))
            draft.work.tasks += [task for task in draft.reads_of(path) if task not in draft.work.tasks]
    if clause.mood == "forbidden" and not draft.earlier.files:
        draft.work.files += [name.entry.path for name in roles.files(clause) if name.entry]


def _paths(name: Name, clause: Clause, draft: Draft) -> list[str]:
    if name.entries:
        if not (meant := roles.meant(name, clause)):
            draft.missing.append(_which_of(name.text, [entry.path for entry in name.entries]))
        return [entry.path for entry in meant]
    path = draft.workspace.locate(name.text)
    comes_later = path in draft.written or (clause.follows and bool(draft.earlier.tasks))
    if comes_later or not roles.wants_text(clause):
        return [path]
    if not _is_taken_to_exist(name, clause):
        return []
    # Absent and forbidden look alike in the evidence. The read is planned, so that policy can say which.
    if _would_be_in_evidence(name, path, draft.workspace):
        draft.missing.append(f"where {name.text} is: no file that the layer may read has that name")
    return [path]


def _is_taken_to_exist(name: Name, clause: Clause) -> bool:
    is_place = clause.role(name) == "inside" and not clause.verb
    is_worked_on = clause.orders("edit", "send", "create", "remove") and clause.role(name) is not None
    return clause.asks or is_place or is_worked_on


def _would_be_in_evidence(name: Name, path: str, workspace: Workspace) -> bool:
    folder = path.rpartition("/")[0]
    is_in_view = workspace.evidence.complete and (not folder or folder in workspace.by_path)
    return is_in_view and not _MAY_BE_PRIVATE.search(path) and not _MAY_BE_PRIVATE.search(name.text)


def _which_of(words: str, paths: list[str]) -> str:
    more = f" or {len(paths) - 4} more" if len(paths) > 4 else ""
    return f'which file "{words}" means: {" or ".join(paths[:4])}{more}'


@rule("pointed-back-to", "pointed back to")
def referents(clause: Clause, draft: Draft) -> None:
    """Takes "it" and "that file" for what the request, or else the conversation, last spoke of."""
    if clause.mood == "forbidden" or draft.work.files or not roles.points_back(clause):
        return
    if roles.inputs(clause) or roles.folders(clause):
        return
    if draft.earlier.tasks or draft.earlier.files:
        draft.work.on_files |= draft.earlier.on_files
        _take_again(draft.earlier.files, clause, draft)
    elif roles.says_that_file(clause) or _may_mean_a_file(clause, draft):
        _take_from_the_conversation(clause, draft)


def _take_from_the_conversation(clause: Clause, draft: Draft) -> None:
    paths = draft.workspace.spoken_of
    if len(paths) == 1 or (paths and clause.has("them", "files")):
        _take_again(paths, clause, draft)
        return
    draft.work.done = True
    if paths:
        draft.missing.append(_which_of(clause.text[:60], paths))
    # Later in a conversation, a bare "it" may well mean something that the agent said.
    elif roles.says_that_file(clause) or not draft.workspace.evidence.earlier_turns:
        draft.missing.append(f'what "{clause.text[:60]}" refers to')


def _take_again(paths: list[str], clause: Clause, draft: Draft) -> None:
    draft.work.files += paths
    draft.work.on_files |= bool(paths)
    # In "run a.sh and tell me how it went", "it" is the run.
    was_acted_on = any(draft.tasks[task].capability in ("terminal", "send_message") for task in draft.earlier.tasks)
    is_wanted = roles.wants_text(clause) and (not was_acted_on or clause.orders("read", "judge", "edit"))
    for path in paths if is_wanted else ():
        is_due = clause.orders("read", "show") if path in draft.written else not draft.reads_of(path)
        if is_due:
            draft.read(path)


def _may_mean_a_file(clause: Clause, draft: Draft) -> bool:
    """Whether "it" can only mean a file, as in a request that starts with "summarise it"."""
    if clause is not draft.clauses[0] or draft.workspace.has_pasted_text:
        return False
    names_something = clause.named("url", "glob", "identifier", "quotation") or roles.seeks_files(clause)
    if names_something or len(clause.other_words) > 2:
        return False
    acts = clause.orders("read", "judge", "edit", "remove", "move", "send", "show")
    return acts and (clause.has("it", "them") or roles.changes_a_line(clause))


def _window(size: int | None, lines: Lines | None) -> tuple[int, int] | None:
    """The offset and limit to read: a range as it was asked for, or the surroundings of one line."""
    if lines is None:
        return None
    first, last = max(lines[0], 1), lines[1]
    if last is not None and last >= first:
        return first, min(last - first + 1, MAX_WINDOW_LINES)
    is_small = size is not None and size <= roles.SMALL_FILE_BYTES
    return None if is_small else (max(first - LINES_BEFORE, 1), WINDOW_LINES)


def _read_for(clause: Clause, draft: Draft, path: str, lines: Lines | None = None) -> None:
    """Plans a read for a clause. A file that is to be looked at afterwards waits; one to be edited does not."""
    entry = draft.workspace.by_path.get(path)
    needs = [*(draft.after(clause) if clause.asks else ()), *filter(None, [draft.work.search])]
    draft.read(path, needs, _window(entry.size if entry else None, lines))


@rule("in-the-traceback", "in the traceback")
def in_the_traceback(whole: Clause, draft: Draft) -> None:
    """Reads around a traceback's innermost frames. It may come from a machine that keeps the project elsewhere."""
    workspace, lines = draft.workspace, dict[str, int]()
    for frame in frames(workspace.text)[:50]:
        parts = frame.path.replace("\\", "/").split("/")[-12:]
        found = next(filter(None, (workspace.matches("/".join(parts[start:])) for start in range(len(parts)))), [])
        if len(found) == 1 and not any(part in frame.path for part in _INSTALLED):
            lines.setdefault(found[0].path, frame.line)
    for path in islice(lines, MAX_FRAMES):
        _read_for(whole, draft, path, (lines[path], None))
        draft.work.files.append(path)


@rule("described-in-the-request", "described in the request")
def described(clause: Clause, draft: Draft) -> None:
    for name in roles.inputs(clause):
        for entry in roles.meant(name, clause) if name.described and roles.needs_the_text(name, clause) else ():
            _read_for(clause, draft, entry.path, lines_wanted(clause, name))


@rule("few-files-in-the-folder", "few files in the folder")
def few_files(clause: Clause, draft: Draft) -> None:
    """Reads the files of a named folder or glob. Where there are many, the request is about none in particular."""
    is_worked_up = any(later.orders("judge") or roles.outputs(later) for later in draft.clauses[1:])
    if not roles.works_on_contents(clause) and not (
        is_worked_up and clause.orders("find") and not clause.has("containing")
    ):
        return
    inside = _in_its_folders(clause, draft.workspace.files)
    if len(inside) <= MAX_FOLDER_FILES and sum(entry.size for entry in inside) <= MAX_FOLDER_BYTES:
        for entry in inside:
            if entry.path not in draft.work.files and not draft.ruled_out.has(entry.path):
                _read_for(clause, draft, entry.path)
                draft.work.files.append(entry.path)


def _in_its_folders(clause: Clause, files: list[Entry]) -> list[Entry]:
    folders = tuple(f"{name.entry.path}/" for name in roles.folders(clause) if name.entry)
    globs = [name.text.replace("**/", "*") for name in clause.named("glob")[:MAX_GLOBS]]
    kinds = clause.having("kind") if clause.has("files") and clause.mood == "asked" else []
    globs = globs or sorted({f"*.{ending}" for cue in kinds for ending in cue.extensions})[:MAX_GLOBS]
    return [
        entry
        for entry in (files if folders or globs else ())
        if entry.path.startswith(folders or "")
        if not globs or any(fnmatchcase(f"/{entry.path}", f"*/{glob}") for glob in globs)
    ]


@rule("changed-since-it-was-read", "changed since it was read")
def changed(whole: Clause, draft: Draft) -> None:
    """Reads a held file again, for "what is the ceiling now?" after that file has changed."""
    stale = [held.path for held in draft.workspace.evidence.held if held.stale and held.turns_ago <= 2]
    is_asked_again = any(clause.has("changed") or (clause.asks and clause.has("it", "now")) for clause in draft.clauses)
    for path in stale if is_asked_again and len(stale) <= MAX_CHANGED else ():
        if not draft.reads_of(path):
            draft.read(path)


@rule("words-of-its-name", "the request has the words of its name")
def by_its_words(whole: Clause, draft: Draft) -> None:
    """Reads the one document whose name a question holds, as in "what's on my todo list?", if nothing else is read."""
    workspace = draft.workspace
    is_planned = any(task.effect != "think" for task in draft.tasks.values())
    if is_planned or any(clause.names for clause in draft.clauses) or not any(clause.asks for clause in draft.clauses):
        return
    found = [
        path
        for path in workspace.with_any(workspace.said)
        if extension(path) in DOCUMENTS and has_text(workspace.by_path[path])
        if stem_words(path) and workspace.said.issuperset(stem_words(path))
    ]
    if len(found) == 1:
        draft.read(found[0])


@rule("lay-of-the-land", "lay of the land")
def look_around(whole: Clause, draft: Draft) -> None:
    """Lists the workspace at the start of a piece of work, as an agent would. An errand needs only what it names."""
    workspace, clauses = draft.workspace, draft.clauses
    is_sent_there = any(clause.has("workspace") and (roles.files(clause) or not clause.asks) for clause in clauses)
    is_work = len(workspace.words) > MAX_ERRAND_CHARS and any(map(roles.is_about_files, clauses))
    is_wanted = any(clause.has("overview") for clause in clauses) or is_sent_there or is_work
    searches = (task.arguments for task in draft.tasks.values() if task.capability == "search_files")
    is_listed = any(found.get("path") == "." and "sort" not in found and "limit" in found for found in searches)
    entries = [path for path in workspace.by_path if not path.startswith("/")]
    if is_wanted and not is_listed and not workspace.evidence.earlier_turns and entries:
        depth = None if workspace.evidence.complete and len(entries) <= MAX_TREE_ENTRIES else 1
        draft.add("search_files", {"pattern": "*", "path": ".", "depth": depth, "limit": MAX_TREE_ENTRIES})
