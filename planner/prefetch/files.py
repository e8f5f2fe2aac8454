"""Rules for the files that a request leads to without naming them in its own words."""

from fnmatch import fnmatchcase
from itertools import islice

from ..draft import Draft, rule
from ..evidence import Entry
from ..intent import roles
from ..language import measures
from ..language.filters import MAX_GLOBS
from ..language.quoting import frames
from ..language.step import Step
from .workspace import DOCUMENTS, extension, has_text, stem_words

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


def window(size: int | None, lines: tuple[int, int | None] | None) -> tuple[int, int] | None:
    """A range as it was asked for; one line with its surroundings, which in a small file is all of it."""
    if lines is None:
        return None
    first, last = max(lines[0], 1), lines[1]
    if last is not None and last >= first:
        return first, min(last - first + 1, MAX_WINDOW_LINES)
    is_small = size is not None and size <= roles.SMALL_FILE_BYTES
    return None if is_small else (max(first - LINES_BEFORE, 1), WINDOW_LINES)


def read_for(step: Step, draft: Draft, path: str, lines: tuple[int, int | None] | None = None) -> None:
    """A file that is about to be edited can be read now; one that is to be looked at afterwards cannot."""
    entry = draft.workspace.by_path.get(path)
    needs = [*(draft.after(step) if step.asks else ()), *filter(None, [draft.work.search])]
    draft.read(path, needs, window(entry.size if entry else None, lines))


@rule("in-the-traceback", "in the traceback")
def in_the_traceback(whole: Step, draft: Draft) -> None:
    """The innermost frames. It may come from a machine that keeps the project elsewhere."""
    workspace, lines = draft.workspace, dict[str, int]()
    for frame in frames(workspace.text)[:50]:
        parts = frame.path.replace("\\", "/").split("/")[-12:]
        found = next(filter(None, (workspace.matches("/".join(parts[start:])) for start in range(len(parts)))), [])
        if len(found) == 1 and not any(part in frame.path for part in _INSTALLED):
            lines.setdefault(found[0].path, frame.line)
    for path in islice(lines, MAX_FRAMES):
        read_for(whole, draft, path, (lines[path], None))
        draft.work.files.append(path)


@rule("described-in-the-request", "described in the request")
def described(step: Step, draft: Draft) -> None:
    for name in roles.inputs(step):
        for entry in roles.meant(name, step) if name.described and roles.needs_the_text(name, step) else ():
            read_for(step, draft, entry.path, measures.lines(step))


@rule("few-files-in-the-folder", "few files in the folder")
def few_files(step: Step, draft: Draft) -> None:
    """The files of a named folder or glob. Where there are many, the request is about none in particular."""
    is_worked_up = any(later.orders("judge") or roles.outputs(later) for later in draft.steps[1:])
    if not roles.works_on_contents(step) and not (is_worked_up and step.orders("find") and not step.has("containing")):
        return
    inside = _in_its_folders(step, draft.workspace.files)
    if len(inside) <= MAX_FOLDER_FILES and sum(entry.size for entry in inside) <= MAX_FOLDER_BYTES:
        for entry in inside:
            if entry.path not in draft.work.files and not draft.is_off_limits(entry.path):
                read_for(step, draft, entry.path)
                draft.work.files.append(entry.path)


def _in_its_folders(step: Step, files: list[Entry]) -> list[Entry]:
    folders = tuple(f"{name.entry.path}/" for name in roles.folders(step) if name.entry)
    globs = [name.text.replace("**/", "*") for name in step.named("glob")[:MAX_GLOBS]]
    kinds = step.having("kind") if step.has("files") and step.mood == "asked" else []
    globs = globs or sorted({f"*.{ending}" for cue in kinds for ending in cue.extensions})[:MAX_GLOBS]
    return [
        entry
        for entry in (files if folders or globs else ())
        if entry.path.startswith(folders or "")
        if not globs or any(fnmatchcase(f"/{entry.path}", f"*/{glob}") for glob in globs)
    ]


@rule("changed-since-it-was-read", "changed since it was read")
def changed(whole: Step, draft: Draft) -> None:
    """For "what is the ceiling now?" after the file that gave it has changed."""
    stale = [held.path for held in draft.workspace.evidence.held if held.stale and held.turns_ago <= 2]
    is_asked_again = any(step.has("changed") or (step.asks and step.has("it", "now")) for step in draft.steps)
    for path in stale if is_asked_again and len(stale) <= MAX_CHANGED else ():
        if not draft.reads_of(path):
            draft.read(path)


@rule("words-of-its-name", "the request has the words of its name")
def by_its_words(whole: Step, draft: Draft) -> None:
    """For "what's on my todo list?": the one document whose whole name a question holds, if nothing else is read."""
    workspace = draft.workspace
    is_planned = any(task.effect != "think" for task in draft.tasks.values())
    if is_planned or any(step.names for step in draft.steps) or not any(step.asks for step in draft.steps):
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
def look_around(whole: Step, draft: Draft) -> None:
    """An agent looks around at the start of a piece of work. An errand needs only what it names."""
    workspace, steps = draft.workspace, draft.steps
    is_sent_there = any(step.has("workspace") and (roles.files(step) or not step.asks) for step in steps)
    is_work = len(workspace.words) > MAX_ERRAND_CHARS and any(map(roles.is_about_files, steps))
    is_wanted = any(step.has("overview") for step in steps) or is_sent_there or is_work
    searches = (task.arguments for task in draft.tasks.values() if task.capability == "search_files")
    is_listed = any(found.get("path") == "." and "sort" not in found and "limit" in found for found in searches)
    if is_wanted and not is_listed and not workspace.evidence.earlier_turns and (entries := workspace.below(".")):
        depth = None if workspace.evidence.complete and len(entries) <= MAX_TREE_ENTRIES else 1
        draft.add("search_files", {"pattern": "*", "path": ".", "depth": depth, "limit": MAX_TREE_ENTRIES})
