"""Rules that read what a listing or a search turns up."""

from fnmatch import fnmatchcase

from ..draft import Draft, rule
from ..evidence import Entry
from ..graph import Ref, Task
from ..intent import roles
from ..language.step import Step
from .files import wants_text
from .workspace import Workspace, has_text

BEST_HITS = 2
MAX_FOLDER_FILES = 8
MAX_MENTIONED_FILES = 3
MAX_FOLDER_BYTES = 7_000
# A search with no other argument can be answered from the evidence.
_BY_NAME_ALONE = {"pattern", "path", "depth", "limit"}


@rule("few-files-in-the-folder", "few files in the folder")
def folder_contents(step: Step, draft: Draft) -> None:
    """A listing is enough for "what is in docs?", but not for "summarise docs"."""
    task = draft.work.search or _inherited_search(step, draft)
    if not task or draft.tasks[task].arguments.keys() - _BY_NAME_ALONE:
        return
    path, pattern = (str(draft.tasks[task].arguments[name]) for name in ("path", "pattern"))
    is_wanted = _wants_the_text_of_hits(step)
    if not (is_wanted or _points_to_material(step, draft)) or ((path, pattern) == (".", "*") and not step.has("every")):
        return
    files = _text_files(path, pattern, draft.workspace)
    most = MAX_FOLDER_FILES if is_wanted else MAX_MENTIONED_FILES
    if len(files) <= most and sum(entry.size for entry in files) <= MAX_FOLDER_BYTES:
        for entry in files:
            draft.read(entry.path, [task])
        draft.work.files += [entry.path for entry in files if not draft.is_off_limits(entry.path)]


def _points_to_material(step: Step, draft: Draft) -> bool:
    """As the second sentence does in "Write parse.py. The tests are in tests/"."""
    is_statement = step.gives_no_order and not step.has("question")
    return is_statement and any(other.orders("create", "edit") for other in draft.steps)


def _text_files(folder: str, pattern: str, workspace: Workspace) -> list[Entry]:
    return [
        entry
        for entry in workspace.below(folder)
        if has_text(entry) and fnmatchcase(entry.path.rpartition("/")[2], pattern.rpartition("/")[2])
        if "/" not in pattern or fnmatchcase(entry.path, pattern.replace("**/", "*"))
    ]


@rule("best-hits-of-the-search", "best hits of the search")
def best_hits(step: Step, draft: Draft) -> None:
    if draft.work.files or step.mood != "asked":
        return
    inherited = _inherited_search(step, draft)
    if not (task := draft.work.search or inherited):
        return
    draft.work.search = task
    search, is_inherited = draft.tasks[task], task == inherited
    if not _has_best_hits(search, step, is_inherited) or draft.holds_off_limits(str(search.arguments["path"])):
        return
    is_one_file = step.has("file") and not step.has("files")
    opens_them = step.orders("read", "show") and (is_inherited or is_one_file)
    if opens_them or _wants_the_text_of_hits(step):
        for hit in range(1 if _wants_one_hit(search, step) else BEST_HITS):
            draft.add("read_file", {"path": Ref(task=task, hit=hit)}, [task])


def _has_best_hits(search: Task, step: Step, is_inherited: bool) -> bool:
    if search.arguments.get("kind") == "folder":
        return False
    return search.arguments.get("target") == "content" or (step.asks and ("sort" in search.arguments or is_inherited))


def _wants_one_hit(search: Task, step: Step) -> bool:
    is_superlative = "sort" in search.arguments and not step.has("files", "them")
    is_for_an_identifier = "\\b" in str(search.arguments["pattern"])
    return step.has("it") or is_superlative or is_for_an_identifier


def _inherited_search(step: Step, draft: Draft) -> str | None:
    return (
        draft.earlier.search if draft.earlier.search and not draft.earlier.files and roles.points_back(step) else None
    )


def _wants_the_text_of_hits(step: Step) -> bool:
    if not wants_text(step) or step.has("count") or step.orders("find", "show", "send"):
        return False
    if roles.only_creates(step):
        return any(step.role(name) == "source" for name in step.names)
    if step.verb:
        return step.has("every") or all(step.role(name) != "object" for name in roles.files(step))
    has_subject = len(step.other_words) > 1 or bool(step.named("identifier"))
    return step.has("question") and has_subject and not step.has("files", "used")
